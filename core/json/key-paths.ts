/** The keys that a scanner has met, as a tree. Records mostly repeat them in order, so each key's successor is guessed. */
import { Buffer } from "node:buffer";
import { ByteSink, hashBytes, mixHash, sameBytes, viewOf } from "../batch/bytes.js";

/** Past these, as where keys are ids, a new path is made each time that it is met and not kept. */
const MAX_PATHS = 100_000;
const MAX_SPELLED_BYTES = 2 ** 22;
const MAX_SAME_HASH = 8;

/** One place in a record: a key under its parent's path, or the elements of an array. */
export class KeyPath<Memo = unknown> {
  /** For the scanner's user: whatever it has worked out about this path. */
  memo: Memo | undefined = undefined;
  /** The key that came first in the last object here, and the one that last followed this key. */
  first: KeyPath<Memo> | undefined = undefined;
  next: KeyPath<Memo> | undefined = undefined;
  elements: KeyPath<Memo> | undefined = undefined;
  /** Where the tree holds `"name"`, as it was written. Only a path that is kept has a length. */
  spelledAt = 0;
  spelledLength = 0;
  /** Paths with the same hash form a list. */
  sameHash: KeyPath<Memo> | undefined = undefined;

  constructor(
    readonly id: number,
    /** Undefined for a root, and for the elements of an array. */
    readonly name: string | undefined,
    readonly parent: KeyPath<Memo> | undefined,
    readonly depth: number,
    /** An object or array here is checked, and is then one token. Its user may change this at any time. */
    public isOpaque: boolean,
  ) {}
}

/** One key has several paths if it is written with different escapes, or is not kept. Its `name` says which it is. */
export class KeyPaths<Memo = unknown> {
  readonly root: KeyPath<Memo>;
  readonly spellings: ByteSink = new ByteSink();
  private readonly byHash = new Map<number, KeyPath<Memo>>();
  private count = 0;

  /** Paths at this depth start as opaque. The root's is 0. */
  constructor(private readonly opaqueDepth: number) {
    this.root = this.newPath(undefined, undefined);
  }

  elementsOf(parent: KeyPath<Memo>): KeyPath<Memo> {
    parent.elements ??= this.newPath(undefined, parent);
    return parent.elements;
  }

  /** The path of the key with this name, as JSON.stringify spells it. */
  named(parent: KeyPath<Memo>, name: string): KeyPath<Memo> {
    const bytes = Buffer.from(JSON.stringify(name));
    return this.find(parent, bytes, viewOf(bytes), 0, bytes.length);
  }

  /** The bytes are a valid JSON string, with its quotes. */
  find(parent: KeyPath<Memo>, bytes: Buffer, view: DataView, start: number, end: number): KeyPath<Memo> {
    const { spellings } = this;
    // Thirty bits make a small integer, which a Map finds quickest.
    const hash = hashBytes(view, start, end, mixHash(0, parent.id)) >> 2;
    const head = this.byHash.get(hash);
    let tried = 0;
    for (let path = head; path; path = path.sameHash, tried++) {
      const isAlike = path.parent === parent && path.spelledLength === end - start;
      if (isAlike && sameBytes(view, start, spellings.view, path.spelledAt, end - start)) return path;
    }
    const path = this.newPath(JSON.parse(bytes.toString("utf8", start, end)) as string, parent);
    const hasRoom = this.count < MAX_PATHS && spellings.length + end - start <= MAX_SPELLED_BYTES;
    if (!hasRoom || tried >= MAX_SAME_HASH) return path;
    path.spelledAt = spellings.length;
    path.spelledLength = end - start;
    path.sameHash = head;
    spellings.append(view, start, end);
    this.byHash.set(hash, path);
    return path;
  }

  private newPath(name: string | undefined, parent: KeyPath<Memo> | undefined): KeyPath<Memo> {
    const depth = parent ? parent.depth + 1 : 0;
    return new KeyPath(Math.min(this.count++, MAX_PATHS), name, parent, depth, depth >= this.opaqueDepth);
  }
}
