import type { InnerTransaction } from '../inner-transaction.js';
import { SettingValues } from './setting-values.js';

/** What a joined runner's own connection would hold without the module. It is its `writer`. */
export class RunnerState {
  readonly settings = new SettingValues();
  /** The app prepares each runner's connection, so what this one sets is meant for it alone. */
  isWrapped = false;
  private transactions: InnerTransaction[] = [];

  /** From the outside in. */
  get openTransactions(): InnerTransaction[] {
    return this.transactions.filter(({ scope }) => scope.open);
  }

  enter(transaction: InnerTransaction): void {
    this.transactions = [...this.openTransactions, transaction];
  }
}
