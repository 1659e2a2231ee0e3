import type { DataSource } from 'typeorm';

/** What a handler has done to the rows of a read, after it. */
export type FollowUp = 'nothing' | 'insert' | 'update';

/** A later one replaces an earlier one, and never the other way round. */
const RANKS: readonly FollowUp[] = ['nothing', 'insert', 'update'];
/** The texts of a handler's reads vary with the lengths of lists, so only so many are kept. */
const MAX_TEXTS = 1000;

const histories = new WeakMap<DataSource, Map<string, ReadHistory>>();

/** What has followed each of one handler's reads, by their texts, since the app started. */
export class ReadHistory {
  private readonly followUps = new Map<string, FollowUp>();

  static of(dataSource: DataSource, handlerName: string): ReadHistory {
    const byHandler = histories.get(dataSource) ?? new Map<string, ReadHistory>();
    const history = byHandler.get(handlerName) ?? new ReadHistory();
    histories.set(dataSource, byHandler.set(handlerName, history));
    return history;
  }

  after(text: string): FollowUp | undefined {
    return this.followUps.get(text);
  }

  note(text: string, followUp: FollowUp): void {
    const { followUps } = this;
    if (RANKS.indexOf(followUp) >= RANKS.indexOf(followUps.get(text) ?? followUp))
      followUps.set(text, followUp);
    if (followUps.size > MAX_TEXTS) followUps.delete(followUps.keys().next().value as string);
  }
}
