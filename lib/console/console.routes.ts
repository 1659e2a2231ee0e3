import { Inject, Injectable, type ExecutionContext } from '@nestjs/common';
import { RouteMounter, type Route } from '../transports/http/routes/route-mounter.js';
import type { ConsoleOptions, IdempotencyModuleOptions } from '../idempotency.options.js';
import { OPTIONS } from '../idempotency.tokens.js';
import { intentIdOf } from '../ledger/identities.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { LedgerError } from '../ledger/ledger.error.js';
import type { StoredResponse } from '../operation/delivery.js';
import { textOf } from '../operation/identifier.js';
import { EffectReviews } from '../outbox/effect-reviews.js';
import { ACTIONS, Actions, isAction } from './actions.js';
import {
  commandOf,
  field,
  isSameOrigin,
  readForm,
  type ConsoleRequest,
} from './console-request.js';
import { EntrySearch, FILTERS, type EntryDetails, type Filters } from './entry-search.js';
import { messagePage, redirect, respond, type Links } from './pages/layout.js';
import { listPage } from './pages/list.page.js';
import { intentPage, operationPage } from './pages/operation.page.js';

/** The page for support staff: plain HTML and forms, with no script. */
@Injectable()
export class ConsoleRoutes {
  private readonly options?: ConsoleOptions;
  private readonly links: Links;

  constructor(
    @Inject(OPTIONS) { console: options }: IdempotencyModuleOptions,
    tables: LedgerTables,
    private readonly mounter: RouteMounter,
    private readonly search: EntrySearch,
    private readonly actions: Actions,
    private readonly effects: EffectReviews,
  ) {
    const base = options?.path ?? '';
    this.links = {
      list: () => mounter.urlOf(base),
      operation: (id) => mounter.urlOf(base, 'operations', id),
    };
    if (!options) return;
    tables.assertExist('The console');
    if (!options.guards?.length) {
      throw new Error(
        `"console" of IdempotencyModule has no guard, so anyone could read every account's ` +
          `operations and authorize new ones. List a guard that admits only support staff in "guards".`,
      );
    }
    if (typeof options.actor !== 'function') {
      throw new Error(
        `"console" of IdempotencyModule has no "actor", so its decisions would have no author. ` +
          `Give a function such as (request) => request.user.email.`,
      );
    }
    this.options = options;
  }

  async mount(): Promise<void> {
    const { options } = this;
    if (!options) return;
    const path = 'operations/:id';
    const routes: Route[] = [
      { name: 'list', method: 'GET', path: '', handle: (context) => this.list(requestOf(context)) },
      { name: 'show', method: 'GET', path, handle: (context) => this.show(requestOf(context)) },
      { name: 'decide', method: 'POST', path, handle: (context) => this.decide(context, options) },
    ];
    await this.mounter.mount(
      'console',
      options,
      routes.map((route) => ({ ...route, isPage: true })),
    );
  }

  private async list({ query }: ConsoleRequest): Promise<StoredResponse> {
    const given = FILTERS.map((name) => [name, field(query, name)]).filter(([, value]) => value);
    const filters = Object.fromEntries(given) as Filters;
    const listing = await this.search.list(filters, field(query, 'after'));
    return respond(this.links, listPage(this.links, filters, listing));
  }

  private async show(request: ConsoleRequest): Promise<StoredResponse> {
    const details = await this.open(request);
    if (!details) return this.notFound();
    // Anyone can write `?done=` into a link, so the notice is checked against the last decision.
    const done = field(request.query, 'done');
    const isDone = isAction(done) && details.decisions.at(-1)?.kind === ACTIONS[done].kind;
    const page = operationPage(
      this.links,
      details,
      this.effects,
      isDone ? ACTIONS[done].notice : undefined,
    );
    return respond(this.links, page);
  }

  private async decide(
    context: ExecutionContext,
    options: ConsoleOptions,
  ): Promise<StoredResponse> {
    const request = requestOf(context);
    const refuse = (status: number, message: string, back: string): StoredResponse =>
      respond(this.links, messagePage('Nothing was changed', message, back), status);
    if (!isSameOrigin(request))
      return refuse(403, 'This request did not come from the console itself.', this.links.list());

    const form = await readForm(request);
    const details = await this.open(request);
    if (!details) return this.notFound();
    const url = this.links.operation(details.entry.id);
    const by = textOf(await options.actor(request, context), `The console's "actor"`);
    const command = commandOf(form, details, by);
    if (typeof command === 'string') return refuse(400, command, url);

    try {
      await this.actions.perform(command);
    } catch (error) {
      if (error instanceof LedgerError) return refuse(409, error.message, url);
      throw error;
    }
    if (command.action !== 'authorize') return redirect(`${url}?done=${command.action}`);
    // No redirect, which would put the intent into a URL and so into logs.
    const issued = (await this.open(request))?.intents.find(
      ({ id }) => id === intentIdOf(command.intent),
    );
    return issued
      ? respond(this.links, intentPage(url, command.intent, issued.expiresAt))
      : this.notFound();
  }

  private async open({ params: { id = '' } }: ConsoleRequest): Promise<EntryDetails | undefined> {
    return /^[0-9a-f]{32}$/.test(id) ? this.search.open(id) : undefined;
  }

  private notFound(): StoredResponse {
    const message = 'The ledger has no such entry. It may have passed its retention.';
    return respond(this.links, messagePage('Not found', message, this.links.list()), 404);
  }
}

function requestOf(context: ExecutionContext): ConsoleRequest {
  return context.switchToHttp().getRequest<ConsoleRequest>();
}
