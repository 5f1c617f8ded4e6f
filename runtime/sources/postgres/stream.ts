/** PostgreSQL's streaming replication protocol. It reaches into `pg`, which has no API for it. */
import type { EventEmitter } from "node:events";
import type { Duplex } from "node:stream";
import type pg from "pg";
import { formatLsn, type Lsn } from "./lsn.js";
import { quoteName, quoteText } from "./session.js";
import { onceFree } from "./slot.js";

const [DATA, KEEPALIVE, STATUS] = [0x77, 0x6b, 0x72];
/** Where a data frame's message starts. */
export const MESSAGE_AT = 25;
/** Well within any `wal_sender_timeout`. */
const STATUS_EVERY_MS = 250;

interface Connection extends EventEmitter {
  stream: Duplex;
  sendCopyFromChunk(chunk: Buffer): void;
}

/** Each gives true to pause the stream. */
export interface StreamReader {
  /** The frame is lent, and holds one pgoutput message from `MESSAGE_AT` on. */
  onMessage(frame: Buffer): boolean;
  /** The server has sent every transaction that committed before this. */
  onProgress(lsn: Lsn): boolean;
}

/** It takes over the connection. Ending that ends the stream. */
export class ChangeStream {
  private readonly connection: Connection;
  private acknowledged: Lsn = 0n;
  private reading: { reader: StreamReader; pause(): void; fail(error: unknown): void } | undefined;
  /** Frames that had left the socket when it was paused. */
  private early: Buffer[] = [];
  private failure: unknown;

  private constructor(client: pg.Client) {
    this.connection = client.connection as unknown as Connection;
    this.connection.on("copyData", ({ chunk }: { chunk: Buffer }) => this.take(chunk));
  }

  /** The slot and its publication have one name. */
  static async open(client: pg.Client, slot: string, from: Lsn): Promise<ChangeStream> {
    const stream = new ChangeStream(client);
    const options = `proto_version '1', publication_names ${quoteText(quoteName(slot))}`;
    await onceFree(slot, () =>
      stream.start(client, `START_REPLICATION SLOT ${quoteName(slot)} LOGICAL ${formatLsn(from)} (${options})`),
    );
    const timer = setInterval(() => stream.sendStatus(), STATUS_EVERY_MS).unref();
    client.once("end", () => clearInterval(timer));
    return stream;
  }

  /** Hands on messages until the reader asks for a pause. */
  read(reader: StreamReader): Promise<void> {
    return new Promise((pause, fail) => {
      this.reading = { reader, pause, fail };
      for (const frame of this.early.splice(0)) this.take(frame);
      if (!this.reading) return;
      if (this.failure) fail(this.failure);
      this.connection.stream.resume();
      this.sendStatus();
    });
  }

  /** Lets the server forget all that committed before this. It takes effect a moment later. */
  acknowledge(lsn: Lsn): void {
    this.acknowledged = lsn;
    this.sendStatus();
  }

  private start(client: pg.Client, command: string): Promise<void> {
    return new Promise((started, refused) => {
      this.connection.once("replicationStart", () => {
        this.failure = undefined;
        started();
      });
      client
        .query(command)
        .then(() => Promise.reject(new Error("the server ended the stream")))
        .catch((error: unknown) => {
          this.failure = error;
          refused(error);
          this.reading?.fail(error);
        });
    });
  }

  private take(frame: Buffer): void {
    const { reading } = this;
    if (!reading) {
      this.early.push(Buffer.from(frame));
      this.connection.stream.pause();
      return;
    }
    try {
      const isDone =
        frame[0] === DATA
          ? reading.reader.onMessage(frame)
          : frame[0] === KEEPALIVE && reading.reader.onProgress(frame.readBigUInt64BE(1));
      if (!isDone) return;
      reading.pause();
    } catch (error) {
      reading.fail(error);
    }
    this.reading = undefined;
  }

  /** While it reads, it also asks how far the server has got, which an idle table would never show. */
  private sendStatus(): void {
    const status = Buffer.alloc(34);
    status[0] = STATUS;
    for (const at of [1, 9, 17]) status.writeBigUInt64BE(this.acknowledged, at);
    status[33] = this.reading ? 1 : 0;
    this.connection.sendCopyFromChunk(status);
  }
}
