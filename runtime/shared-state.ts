/** What all jobs of one process share, whichever threads they run on: places that limit work, and remembered facts. */

/** Holds the state. A job's thread reaches the main thread's keeper through messages. */
export interface Keeper {
  /** Waits, in order of arrival, until fewer than `limit` places of that name are taken. Gives a ticket. */
  takePlace(name: string, limit: number): Promise<number>;
  leavePlace(ticket: number): Promise<void>;
  recall(key: string): Promise<string | undefined>;
  remember(key: string, value: string | undefined): Promise<void>;
}

interface Line {
  taken: number;
  waiting: { limit: number; admit(): void }[];
}

class LocalKeeper implements Keeper {
  private readonly lines = new Map<string, Line>();
  private readonly tickets = new Map<number, Line>();
  private readonly facts = new Map<string, string | undefined>();
  private lastTicket = 0;

  async takePlace(name: string, limit: number): Promise<number> {
    const line = this.lines.get(name) ?? { taken: 0, waiting: [] };
    this.lines.set(name, line);
    await new Promise<void>((admit) => {
      line.waiting.push({ limit, admit });
      this.advance(line);
    });
    this.tickets.set(++this.lastTicket, line);
    return this.lastTicket;
  }

  async leavePlace(ticket: number): Promise<void> {
    const line = this.tickets.get(ticket);
    if (!line) return;
    this.tickets.delete(ticket);
    line.taken--;
    this.advance(line);
  }

  async recall(key: string): Promise<string | undefined> {
    return this.facts.get(key);
  }

  async remember(key: string, value: string | undefined): Promise<void> {
    this.facts.set(key, value);
  }

  private advance(line: Line): void {
    while (line.taken < (line.waiting[0]?.limit ?? 0)) {
      line.taken++;
      line.waiting.shift()?.admit();
    }
  }
}

export let keeper: Keeper = new LocalKeeper();

export function useKeeper(other: Keeper): void {
  keeper = other;
}

/** Runs `work` once fewer than `limit` others of that name are running. A thread that dies gives its places back. */
export async function withPlace<T>(name: string, limit: number, work: () => Promise<T>): Promise<T> {
  const ticket = await keeper.takePlace(name, limit);
  try {
    return await work();
  } finally {
    await keeper.leavePlace(ticket);
  }
}
