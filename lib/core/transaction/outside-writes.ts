import type { QueryRunner } from 'typeorm';
import { mayWrite, statementsOf } from '../dialects/statement-text.js';
import { currentContext, type Context } from './context.js';

/** Other writes may commit by themselves, as DDL and procedures can, or succeed only in part. */
const PLAIN_WRITE = /^[\s(]*(?:INSERT|UPDATE|DELETE|REPLACE|MERGE|WITH|SELECT)\b/i;
/** As one of several statements in a string. */
const COMMITS = /^(?:COMMIT|END)\b/i;

/** The writes on one connection that belong to no attempt's transaction. They spend their keys. */
export class OutsideWrites {
  /** Present while a transaction of the app's own is open: who has written in it. */
  private writers?: Set<Context>;

  constructor(private readonly runner: QueryRunner) {}

  begin(): void {
    this.writers = new Set();
  }

  rollBack(): void {
    this.writers = undefined;
  }

  commit<T>(send: () => Promise<T>): Promise<T> {
    const writers = [...(this.writers ?? [])];
    this.writers = undefined;
    return writers.length > 0 ? this.spendAndSend(writers, send, true) : send();
  }

  statement<T>(text: string, send: () => Promise<T>): Promise<T> {
    const context = currentContext();
    const { type } = this.runner.connection.options;
    if (!context || isOfQueryCache(text, this.runner)) return send();
    if (!mayWrite(text, type)) {
      const commits = this.writers && statementsOf(text, type).some((each) => COMMITS.test(each));
      return commits ? this.commit(send) : send();
    }
    const [first = '', ...more] = statementsOf(text, type);
    const isPlain = more.length === 0 && PLAIN_WRITE.test(first);
    if (isPlain && this.writers) {
      this.writers.add(context);
      return send();
    }
    return this.spendAndSend([context, ...(this.writers ?? [])], send, isPlain);
  }

  /** `isAtomic`: if the server refuses it, nothing of it has happened. */
  private async spendAndSend<T>(
    writers: Context[],
    send: () => Promise<T>,
    isAtomic: boolean,
  ): Promise<T> {
    const keys = new Set(writers.map(({ attempt }) => attempt?.key));
    const spent = [];
    let isSent = false;
    try {
      for (const key of keys) {
        await key?.spend(this.runner);
        spent.push(key);
      }
      for (const { request } of writers) if (request) request.hasCommittedWrites = true;
      isSent = true;
      return await send();
    } catch (error) {
      if (!isSent || (isAtomic && this.isRefusal(error))) for (const key of spent) key?.withdraw();
      throw error;
    }
  }

  /** After any other error, such as a lost connection, the write may have happened. */
  private isRefusal(error: unknown): boolean {
    if (/sqljs|sqlite/.test(this.runner.connection.options.type)) return true;
    const { code, severity, sqlState } = Object(error) as Record<string, string | undefined>;
    const state = severity ? code : sqlState;
    return Boolean(state) && !/^(?:08|57P|58|70|XX)/.test(String(state));
  }
}

export function isOfQueryCache(text: string, runner: QueryRunner): boolean {
  const { cache } = runner.connection.options;
  if (!cache) return false;
  return text.includes((typeof cache === 'object' && cache.tableName) || 'query-result-cache');
}
