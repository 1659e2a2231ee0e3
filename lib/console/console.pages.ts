import { Inject, Injectable } from '@nestjs/common';
import type { IdempotencyModuleOptions } from '../core/idempotency.options.js';
import { OPTIONS } from '../core/idempotency.tokens.js';
import { RouteMounter } from '../core/transports/http/routes/route-mounter.js';
import type { IssuedIntent } from '../ledger/decisions/command.js';
import { OperationLedger } from '../ledger/operation-ledger.js';
import { businessIdLabelOf } from './console-options.js';
import { statusIn, type Fields } from './decision-forms.js';
import { homePage } from './pages/home.page.js';
import { intentPage } from './pages/intents.js';
import type { Page, Site, View } from './pages/layout.js';
import { operationPage } from './pages/operation.page.js';
import { accountPage, searchPage } from './pages/search.page.js';

/** Asks the ledger for what each page shows. */
@Injectable()
export class ConsolePages {
  readonly site: Site;

  constructor(
    @Inject(OPTIONS) { console: options }: IdempotencyModuleOptions,
    mounter: RouteMounter,
    private readonly ledger: OperationLedger,
  ) {
    const base = options?.path ?? '';
    this.site = {
      home: () => mounter.urlOf(base),
      operation: (id) => mounter.urlOf(base, 'operations', id),
      idLabelOf: (operation) => businessIdLabelOf(options, operation),
    };
  }

  /** The results of a search, an account's operations, or else what needs a person. */
  async home(query: Fields, view: View): Promise<Page> {
    const [text, account, after] = ['q', 'account', 'after'].map(query);
    if (text) return searchPage(view, text, await this.ledger.search(text));
    if (account)
      return accountPage(view, account, after, await this.ledger.list({ account, after }));

    const status = statusIn(query);
    const overview = await this.ledger.overview();
    return homePage(view, overview, await this.ledger.list({ status, after }), { status, after });
  }

  async operation(id: string, view: View): Promise<Page | undefined> {
    const operation = await this.ledger.history({ id });
    return operation && operationPage(view, operation);
  }

  async intent(id: string, issued: IssuedIntent, view: View): Promise<Page | undefined> {
    const operation = await this.ledger.history({ id });
    return operation && intentPage(view, operation, issued);
  }
}
