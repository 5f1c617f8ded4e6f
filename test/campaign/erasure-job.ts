/** An erasure, whose rival loads more events of the same user. */
import { loadEvents } from "../../runtime/index.js";
import { difference, type MakeJob, readRows, Violation } from "./job.js";

export const erasure: MakeJob = (world) => {
  const others: string[] = [];
  let round = 0;
  const event = (messageId: string, ids: object, amount: unknown = 1): object => ({
    type: "track",
    event: "erasable",
    messageId,
    ...ids,
    properties: { amount },
  });
  const fileOf = (events: object[]): string =>
    world.file(`erasable-${events.length}.jsonl`, events.map((each) => JSON.stringify(each)).join("\n"));
  return {
    async next() {
      const [user, phone, earlier, shared] = ["user", "phone", "earlier", "shared"].map((name) => `${name}-${++round}`);
      const theirs = (name: string): string => `theirs-${name}-${round}`;
      others.push(`other-${round}`, `other-anonymous-${round}`);
      const events = [
        event(`other-${round}`, { userId: "other", anonymousId: shared }),
        event(`other-anonymous-${round}`, { anonymousId: shared }),
        event(theirs("shared"), { userId: user, anonymousId: shared }),
        event(theirs("earlier"), { userId: earlier, anonymousId: phone }),
        event(theirs("anonymous"), { anonymousId: phone }, round > 4 ? "misfit" : 1),
        { type: "alias", messageId: theirs("alias"), userId: user, previousId: earlier },
      ];
      await loadEvents(world.runtime, fileOf(events));
      const late = [event(theirs("late"), { userId: user }), event(theirs("late-anonymous"), { anonymousId: phone })];
      return { args: ["erase", user], rivalArgs: ["load", fileOf(late)] };
    },
    async check(isDone) {
      const views = {
        "SELECT id FROM events.erasable": others,
        "SELECT id FROM events.tracks WHERE event = 'erasable'": others,
        "SELECT id FROM events.aliases": [],
        "SELECT row_id AS id FROM events.rudder_discards WHERE table_name = 'erasable'": [],
      };
      for (const [sql, required] of Object.entries(views)) {
        const found = (await readRows(world, sql)).map(({ id }) => String(id));
        const wrong = difference(isDone ? found : found.filter((id) => !id.startsWith("theirs")), required);
        if (wrong) throw new Violation(`${sql}: ${wrong}`);
      }
    },
  };
};
