import { Inject, Injectable, type ExecutionContext } from '@nestjs/common';
import type { ConsoleOptions, IdempotencyModuleOptions } from '../idempotency.options.js';
import { OPTIONS } from '../idempotency.tokens.js';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import type { StoredResponse } from '../operation/delivery.js';
import { textOf } from '../operation/identifier.js';
import { RouteMounter, type Route } from '../transports/http/routes/route-mounter.js';
import { Actions } from './actions/actions.js';
import { Backlog } from './actions/backlog.js';
import type { Fields } from './actions/command.js';
import { field, isSameOrigin, readForm, requestOf } from './console-request.js';
import { ConsoleViews } from './console.views.js';
import { NoticeCookie } from './notice-cookie.js';
import { intentPage } from './pages/intents.js';
import { messagePage, redirect, respond } from './pages/layout.js';

type Post = (context: ExecutionContext, form: Fields, by: string) => Promise<StoredResponse>;

/** The pages for support staff: plain HTML and forms, with no script. */
@Injectable()
export class ConsoleRoutes {
  private readonly options?: ConsoleOptions;

  constructor(
    @Inject(OPTIONS) { console: options }: IdempotencyModuleOptions,
    tables: LedgerTables,
    private readonly mounter: RouteMounter,
    private readonly views: ConsoleViews,
    private readonly actions: Actions,
    private readonly backlog: Backlog,
  ) {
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
    const decide = this.withForm(options, this.decide.bind(this));
    const decideAll = this.withForm(options, this.decideAll.bind(this));
    const routes: Route[] = [
      { name: 'list', method: 'GET', path: '', handle: (context) => this.list(context) },
      { name: 'decideAll', method: 'POST', path: '', handle: decideAll },
      { name: 'show', method: 'GET', path, handle: (context) => this.show(context) },
      { name: 'decide', method: 'POST', path, handle: decide },
    ];
    await this.mounter.mount(
      'console',
      options,
      routes.map((route) => ({ ...route, isPage: true })),
    );
  }

  private async list(context: ExecutionContext): Promise<StoredResponse> {
    const { views } = this;
    const notice = this.notices(context).take(views.links.list());
    const page = await views.list((name) => field(requestOf(context).query, name), { notice });
    return respond(views.links, page);
  }

  private async show(context: ExecutionContext): Promise<StoredResponse> {
    const { views } = this;
    const id = entryIdIn(context);
    const page =
      id &&
      (await views.story(id, { notice: this.notices(context).take(views.links.operation(id)) }));
    return page ? respond(views.links, page) : this.notFound();
  }

  private async decide(
    context: ExecutionContext,
    form: Fields,
    by: string,
  ): Promise<StoredResponse> {
    const { links } = this.views;
    const id = entryIdIn(context);
    if (!id) return this.notFound();
    const { status, message, issued, needsOverride } = await this.actions.perform(id, form, by);
    // No redirect, which would put the intent into a URL and so into logs.
    if (issued) return respond(links, intentPage(links.operation(id), issued));
    if (status === 200) return this.redirectWithNotice(context, links.operation(id), message);

    const refusal = { message, typed: form, needsOverride };
    const page = await this.views.story(id, { refusal });
    return page ? respond(links, page, status) : this.notFound();
  }

  private async decideAll(
    context: ExecutionContext,
    form: Fields,
    by: string,
  ): Promise<StoredResponse> {
    const { views } = this;
    const { status, message } = await this.backlog.perform(form, by);
    if (status === 200) return this.redirectWithNotice(context, views.links.list(), message);
    const page = await views.list(() => undefined, { refusal: { message, typed: form } });
    return respond(views.links, page, status);
  }

  /** Lets only the console's own forms through to `post`. */
  private withForm(options: ConsoleOptions, post: Post): Route['handle'] {
    return async (context) => {
      const request = requestOf(context);
      if (!isSameOrigin(request)) {
        const message = 'This request did not come from the console itself.';
        return this.refuse(403, 'Nothing was changed', message);
      }
      const form = await readForm(request);
      const by = textOf(await options.actor(request, context), `The console's "actor"`);
      return post(context, (name) => field(form, name), by);
    };
  }

  private notices(context: ExecutionContext): NoticeCookie {
    return new NoticeCookie(context, this.views.links.list());
  }

  private redirectWithNotice(
    context: ExecutionContext,
    url: string,
    notice: string,
  ): StoredResponse {
    this.notices(context).leave(url, notice);
    return redirect(url);
  }

  private notFound(): StoredResponse {
    return this.refuse(
      404,
      'Not found',
      'We have no record of this. It may be too old to be kept.',
    );
  }

  private refuse(status: number, title: string, message: string): StoredResponse {
    const { links } = this.views;
    return respond(links, messagePage(title, message, links.list()), status);
  }
}

function entryIdIn(context: ExecutionContext): string | undefined {
  return /^[0-9a-f]{32}$/.exec(requestOf(context).params.id ?? '')?.[0];
}
