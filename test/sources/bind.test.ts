import { expect, it } from "vitest";
import { formatColumnType, parseColumnType } from "../../core/column-types.js";
import { bindColumns } from "../../core/mapping/mapping.js";
import { matchNames, requireColumn } from "../../core/mapping/names.js";

const column = (name, type = undefined) => ({ name, type: type && parseColumnType(type) });

it("takes names from the table, then the user, and types from the declaration, table, source or text", () => {
  const bound = bindColumns(
    [column("Order ID", "int"), column("NET", "float"), column("qty", "int"), column("Note"), column("constructor")],
    {
      declared: { Net: "decimal(9,2)" },
      existing: [column("net", "real"), column("order_id", "bigint")],
      names: ["note"],
    },
  );
  expect(bound.map(({ name, type }) => `${name} ${formatColumnType(type)}`)).toEqual([
    "order_id bigint",
    "net decimal(9,2)",
    "qty int",
    "note varchar(max)",
    "constructor varchar(max)",
  ]);
});

it("prefers the closest name, and refuses to guess between equals", () => {
  expect(matchNames(["ID", "id", "a_b"], ["id", "AB", "A_B"])).toEqual([-1, 0, 2]);
  expect(() => matchNames(["Id"], ["id", "ID"])).toThrow('"Id" with "id" or "ID"');
  expect(() => requireColumn({ label: "a.csv", columns: [column("x")] }, "id", "key column")).toThrow(
    'a.csv has no key column "id"; it has "x"',
  );
});
