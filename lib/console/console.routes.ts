import { Inject, Injectable, type ExecutionContext } from '@nestjs/common';
import type { ConsoleOptions, IdempotencyModuleOptions } from '../core/idempotency.options.js';
import { OPTIONS } from '../core/idempotency.tokens.js';
import type { StoredResponse } from '../core/operation/delivery.js';
import { textOf } from '../core/operation/identifier.js';
import { RouteMounter, type Route } from '../core/transports/http/routes/route-mounter.js';
import { LedgerError } from '../ledger/ledger.error.js';
import { OperationLedger } from '../ledger/operation-ledger.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { checkConsoleOptions } from './console-options.js';
import { field, isSameOrigin, readForm, requestOf } from './console-request.js';
import { ConsolePages } from './console.pages.js';
import { bulkDecisionIn, decisionIn, type Fields } from './decision-forms.js';
import { NoticeCookie } from './notice-cookie.js';
import { bulkReport } from './pages/bulk-forms.js';
import {
  messagePage,
  redirect,
  respond,
  type Page,
  type Refusal,
  type View,
} from './pages/layout.js';

type Get = (context: ExecutionContext, view: View) => Promise<StoredResponse>;
type Post = (context: ExecutionContext, form: Fields, by: string) => Promise<StoredResponse>;

/** The pages for support staff. They show what the ledger says, and pass it their forms. */
@Injectable()
export class ConsoleRoutes {
  private readonly options?: ConsoleOptions;

  constructor(
    @Inject(OPTIONS) { console: options }: IdempotencyModuleOptions,
    tables: LedgerTables,
    private readonly mounter: RouteMounter,
    private readonly pages: ConsolePages,
    private readonly ledger: OperationLedger,
  ) {
    if (!options) return;
    tables.assertExist('The console');
    checkConsoleOptions(options);
    this.options = options;
  }

  async mount(): Promise<void> {
    const { options } = this;
    if (!options) return;
    const path = 'operations/:id';
    const get = (page: Get): Route['handle'] => this.forReaders(options, page.bind(this));
    const post = (form: Post): Route['handle'] => this.forDeciders(options, form.bind(this));
    const routes: Route[] = [
      { name: 'list', method: 'GET', path: '', handle: get(this.list) },
      { name: 'decideAll', method: 'POST', path: '', handle: post(this.decideAll) },
      { name: 'show', method: 'GET', path, handle: get(this.show) },
      { name: 'decide', method: 'POST', path, handle: post(this.decide) },
    ];
    await this.mounter.mount(
      'console',
      options,
      routes.map((route) => ({ ...route, isPage: true })),
    );
  }

  private async list(context: ExecutionContext, view: View): Promise<StoredResponse> {
    const notice = this.notices(context).take(view.home());
    const query: Fields = (name) => field(requestOf(context).query, name);
    return this.respond(await this.pages.home(query, { ...view, notice }));
  }

  private async show(context: ExecutionContext, view: View): Promise<StoredResponse> {
    const id = entryIdIn(context);
    if (!id) return this.respond(undefined);
    const notice = this.notices(context).take(view.operation(id));
    return this.respond(await this.pages.operation(id, { ...view, notice }));
  }

  private async decide(
    context: ExecutionContext,
    form: Fields,
    by: string,
  ): Promise<StoredResponse> {
    const id = entryIdIn(context);
    if (!id) return this.respond(undefined);
    const refuse = async (status: number, refusal: Refusal): Promise<StoredResponse> =>
      this.respond(await this.pages.operation(id, this.viewAfter(refusal)), status);
    const decision = decisionIn(form, id, by);
    if (typeof decision === 'string') return refuse(400, { message: decision, typed: form });

    try {
      const { message, issued } = await this.ledger.decide(decision);
      // No redirect, which would put the intent into a URL and so into logs.
      if (issued) return this.respond(await this.pages.intent(id, issued, this.viewAfter()));
      return this.redirectWithNotice(context, this.pages.site.operation(id), message);
    } catch (error) {
      if (!(error instanceof LedgerError)) throw error;
      const needsOverride = error.code === 'unanswered';
      return refuse(409, { message: error.message, typed: form, needsOverride });
    }
  }

  private async decideAll(
    context: ExecutionContext,
    form: Fields,
    by: string,
  ): Promise<StoredResponse> {
    const decision = bulkDecisionIn(form, by);
    if (typeof decision === 'string') {
      const view = this.viewAfter({ message: decision, typed: form });
      return this.respond(await this.pages.home(() => undefined, view), 400);
    }
    const report = bulkReport(decision.action, await this.ledger.decideAll(decision));
    return this.redirectWithNotice(context, this.pages.site.home(), report);
  }

  private forReaders(options: ConsoleOptions, get: Get): Route['handle'] {
    return async (context) => {
      if (!(await isAllowed(options, context, 'read'))) return this.notStaff();
      const canDecide = await isAllowed(options, context, 'decide');
      return get(context, { ...this.pages.site, canDecide });
    };
  }

  /** Lets only the console's own forms through. An answer shows the operation, so it needs `read` too. */
  private forDeciders(options: ConsoleOptions, post: Post): Route['handle'] {
    return async (context) => {
      const request = requestOf(context);
      if (!(await isAllowed(options, context, 'read'))) return this.notStaff();
      if (!(await isAllowed(options, context, 'decide')))
        return this.refuse(403, 'Nothing was changed', 'You may look, but not decide.');
      if (!isSameOrigin(request)) {
        const message = 'This request did not come from the console itself.';
        return this.refuse(403, 'Nothing was changed', message);
      }
      const form = await readForm(request);
      const by = textOf(await options.actor(request, context), `The console's "actor"`);
      return post(context, (name) => field(form, name), by);
    };
  }

  private viewAfter(refusal?: Refusal): View {
    return { ...this.pages.site, canDecide: true, refusal };
  }

  private notices(context: ExecutionContext): NoticeCookie {
    return new NoticeCookie(context, this.pages.site.home());
  }

  private redirectWithNotice(
    context: ExecutionContext,
    url: string,
    notice: string,
  ): StoredResponse {
    this.notices(context).leave(url, notice);
    return redirect(url);
  }

  private respond(page: Page | undefined, status?: number): StoredResponse {
    if (page) return respond(this.pages.site, page, status);
    return this.refuse(
      404,
      'Not found',
      'We have no record of this. It may be too old to be kept.',
    );
  }

  private notStaff(): StoredResponse {
    return this.refuse(403, 'For support staff only', 'You are not allowed to see this page.');
  }

  private refuse(status: number, title: string, message: string): StoredResponse {
    return this.respond(messagePage(title, message, this.pages.site.home()), status);
  }
}

/** Only `true` will do, since a mistake such as a list of roles or a function is truthy too. */
async function isAllowed(
  options: ConsoleOptions,
  context: ExecutionContext,
  action: 'read' | 'decide',
): Promise<boolean> {
  return (await options.authorize(requestOf(context), action)) === true;
}

function entryIdIn(context: ExecutionContext): string | undefined {
  return /^[0-9a-f]{32}$/.exec(requestOf(context).params.id ?? '')?.[0];
}
