import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

const [PRODUCE, FETCH, METADATA, API_VERSIONS] = [0, 1, 3, 18];
/** As before topics had ids. */
const OLD_VERSIONS = new Map([
  [FETCH, 6],
  [METADATA, 5],
]);

function onFrames(socket, take) {
  let held = Buffer.alloc(0);
  socket.on("data", (chunk) => {
    held = Buffer.concat([held, chunk]);
    while (held.length >= 4 && held.length >= 4 + held.readInt32BE(0)) {
      const frame = held.subarray(0, 4 + held.readInt32BE(0));
      held = held.subarray(frame.length);
      take(frame);
    }
  });
}

function lowerVersions(reply) {
  for (let at = 14, left = reply.readInt32BE(10); left > 0; left--, at += 6) {
    reply.writeInt16BE(OLD_VERSIONS.get(reply.readInt16BE(at)) ?? reply.readInt16BE(at + 4), at + 4);
  }
}

/** Stands between a client and the test's broker until the test ends. Its fields switch faults on. */
export async function startRelay({ relay: { from, to } }, { isOld = false } = {}) {
  const sockets = new Set();
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  const relay = {
    brokers: [`127.0.0.1:${from}`],
    /** So many batches are stored without the client hearing of it. */
    repliesToLose: 0,
    /** The `acks` of each batch that was sent. */
    acks: [],
    /** The time that each of those gave the broker. */
    timeoutsMs: [],
    /** So many fetches, the first of them left out, are answered from offset 0, as Event Hubs has been seen to. */
    fetchesToRewind: 0,
    fetches: 0,
    isDown: false,
    goDown() {
      relay.isDown = true;
      cut();
    },
  };
  const server = createServer((client) => {
    if (relay.isDown) return void client.destroy();
    const broker = connect(to, "127.0.0.1");
    for (const socket of [client, broker]) {
      sockets.add(socket.setNoDelay());
      socket.on("error", () => {}).on("close", () => client.destroy() && broker.destroy());
    }
    const asked = [];
    onFrames(client, (request) => {
      asked.push(request.readInt16BE(4));
      // It follows the client's name and an absent transaction id.
      if (asked.at(-1) === PRODUCE) relay.acks.push(request.readInt16BE(16 + request.readInt16BE(12)));
      if (asked.at(-1) === PRODUCE) relay.timeoutsMs.push(request.readInt32BE(18 + request.readInt16BE(12)));
      if (asked.at(-1) === FETCH && relay.fetches++ > 0 && relay.fetchesToRewind-- > 0) {
        // In version 6, the offset is followed by the log's start and the most bytes.
        request.writeBigInt64BE(0n, request.length - 20);
      }
      broker.write(request);
    });
    onFrames(broker, (reply) => {
      const kind = asked.shift();
      if (kind === API_VERSIONS && isOld) lowerVersions(reply);
      if (kind !== PRODUCE || relay.repliesToLose === 0) return void client.write(reply);
      relay.repliesToLose--;
      client.destroy();
    });
  });
  await once(server.listen(from, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    relay.goDown();
    await once(server.close(), "close");
  });
  return relay;
}
