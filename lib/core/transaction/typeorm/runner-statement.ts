import type { QueryRunner } from 'typeorm';
import { queryOn } from '../../dialects/typeorm/own-reads.js';
import type { Statement } from '../scope.js';

type Broadcaster = QueryRunner['broadcaster'];
type Pending = Parameters<Broadcaster['broadcastAfterQueryEvent']>[0];
type AfterQuery =
  Parameters<Broadcaster['broadcastAfterQueryEvent']> extends [Pending, ...infer Rest]
    ? Rest
    : never;

interface Query {
  readonly text: string;
  readonly values?: unknown[];
  /** TypeORM's builders ask for a structured result, and `query()` does not. */
  readonly structured?: boolean;
}

/** Stands in for the broadcaster of a runner that works for another, and tells no subscriber. */
class MutedBroadcaster {
  last?: AfterQuery;

  broadcast(): undefined {
    return undefined;
  }

  broadcastBeforeQueryEvent(): undefined {
    return undefined;
  }

  broadcastAfterQueryEvent(_pending: Pending, ...event: AfterQuery): void {
    this.last = event;
  }
}

/** Subscribers must never be handed this runner: a `save()` on it would commit the attempt. */
export function mute(runner: QueryRunner): QueryRunner {
  return Object.assign(runner, { broadcaster: new MutedBroadcaster() });
}

export function isMuted(runner: QueryRunner): boolean {
  return (runner.broadcaster as unknown) instanceof MutedBroadcaster;
}

/** A statement of a joined runner, on its way to the runner that has a connection. */
export class RunnerStatement implements Statement {
  readonly text: string;
  readonly values?: unknown[];
  readonly isBuilt: boolean;
  readonly writer: object;
  private outcome?: AfterQuery;

  constructor(
    private readonly sender: QueryRunner & { writer: object },
    { text, values, structured = false }: Query,
    readonly isBare: boolean,
  ) {
    this.text = text;
    this.values = values;
    this.isBuilt = structured;
    this.writer = sender.writer;
  }

  async sendOn(runner: QueryRunner, text = this.text): Promise<unknown> {
    const broadcaster = runner.broadcaster as unknown as MutedBroadcaster;
    // For TypeORM's logger, and for whatever the app has put around the runner.
    const { data } = runner;
    runner.data = { ...data, ...this.sender.data };
    try {
      return await queryOn(runner, text, this.values, this.isBuilt);
    } finally {
      runner.data = data;
      this.outcome = broadcaster.last;
      broadcaster.last = undefined;
    }
  }

  /** Tells subscribers around `send`, and so while the connection is free for their own queries. */
  async withEvents(send: () => Promise<unknown>): Promise<unknown> {
    const { broadcaster } = this.sender;
    await heard((pending) =>
      broadcaster.broadcastBeforeQueryEvent(pending, this.text, this.values),
    );
    try {
      return await send();
    } finally {
      const { outcome } = this;
      if (outcome)
        await heard((pending) => broadcaster.broadcastAfterQueryEvent(pending, ...outcome));
    }
  }
}

function heard(broadcast: (pending: Pending) => void): Promise<unknown> {
  const promises: Promise<unknown>[] = [];
  broadcast({ count: 0, promises } as Pending);
  return Promise.all(promises);
}
