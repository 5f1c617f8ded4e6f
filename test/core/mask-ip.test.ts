import { expect, test } from "vitest";
import { EventColumnRules } from "../../core/events/column-rules.js";
import { Path } from "../../core/events/paths.js";

const rules = new EventColumnRules({ omit: [], hash: [], rename: {}, maskIp: true });

function actionOf(dotted: string) {
  const path = dotted.split(".").reduce((parent, key) => new Path(key, parent), new Path("properties", undefined));
  return rules.ofPath(path, false);
}

test.each(["appVersion", "os.version", "buildNumber", "membership_version"])(
  "maskIp spares the version in %s",
  (key) => {
    expect(actionOf(key)).toBe("keep");
  },
);

test.each(["conversion_ip", "conversion.from", "buildingGateway", "build.serverIp", "version.remoteAddr"])(
  "maskIp covers %s, whose name only resembles a version's",
  (key) => {
    expect(actionOf(key)).toBe("mask");
  },
);
