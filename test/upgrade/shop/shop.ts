// The app that wrote the checked-in databases, and that opens them again. Change it only as its
// owner would have to in an upgrade: a test that needs more has found a break.
import { Global, Module, VersioningType } from '@nestjs/common';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import {
  EffectOutbox,
  IdempotencyService,
  idempotencyMigrations,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { catchError, lastValueFrom, of, toArray } from 'rxjs';
import { type AppOptions, type AppTarget, startApp, type TestApp } from '../../support/app.js';
import type { Reply } from '../../support/http-client.js';
import { freePort } from '../../support/servers/daemon.js';
import { effectProviders, Provider } from './effect-handlers.js';
import { namedRoutes } from './named-routes.js';
import { type Payment, paymentRoutes } from './payments.js';
import type { Request } from './requests.js';
import { CENTURY, Sale, Sales } from './sales.js';
import { graphqlModule, Messages, Mutations } from './transports.js';
import { unnamedRoutes } from './unnamed-routes.js';

export const SECRET = 'the secret of the checked-in databases';

/** An app has one kind of versioning, so the set-ups share the kinds between them. */
export const SETUPS = {
  clear: { versioning: VersioningType.URI, options: {} },
  encrypted: { versioning: VersioningType.HEADER, options: { encryption: { keys: [SECRET] } } },
  keyed: {
    versioning: VersioningType.URI,
    options: { fingerprintSecret: SECRET, commitmentSecret: `${SECRET}, for the ledger` },
  },
};

export interface Edition {
  format: number;
  setup: keyof typeof SETUPS;
}

const staffOnly = {
  canActivate: (context) => context.switchToHttp().getRequest().headers.cookie === 'staff=sam',
};

@Global()
@Module({ providers: [Sales], exports: [Sales] })
class SalesModule {}

export class Shop {
  app: TestApp;
  private messagePort: number;

  constructor(readonly edition: Edition) {}

  get idempotency() {
    return this.app.nest.get(IdempotencyService);
  }

  get ledger() {
    return this.app.nest.get(OperationLedger);
  }

  get effects() {
    return this.app.nest.get(EffectOutbox);
  }

  get provider() {
    return this.app.nest.get(Provider);
  }

  /** Starts as a deploy would: through the migrations. */
  async open(database: AppTarget['database'], { idempotency, typeorm }: AppOptions = {}) {
    const { format, setup } = this.edition;
    const { versioning, options } = SETUPS[setup];
    const unnamed = format >= 2 ? unnamedRoutes() : { controllers: [], imports: [] };
    const port = (this.messagePort = await freePort());
    this.app = await startApp({ database }, {
      entities: [Sale],
      imports: [SalesModule, graphqlModule(), ...unnamed.imports],
      controllers: [...namedRoutes, ...unnamed.controllers, paymentRoutes(format), Messages],
      providers: [Mutations, ...effectProviders],
      idempotency: {
        window: CENTURY,
        sweepInterval: false,
        dispatch: { interval: 50 },
        console: {
          path: 'console',
          guards: [staffOnly],
          authorize: () => true,
          actor: () => 'sam',
        },
        routes: { path: 'idempotency', guards: [{ canActivate: () => true }] },
        ...(format >= 2 && { everyRoute: true }),
        ...options,
        ...idempotency,
      },
      typeorm: {
        synchronize: false,
        migrationsRun: true,
        migrations: idempotencyMigrations,
        ...typeorm,
      },
      configure(nest) {
        nest.setGlobalPrefix('api');
        nest.enableVersioning({ type: versioning, header: 'x-version' });
        nest.connectMicroservice({
          transport: Transport.TCP,
          options: { host: '127.0.0.1', port },
        });
      },
    } as AppOptions);
    await this.app.nest.startAllMicroservices();
    return this;
  }

  send({ method = 'POST', path, version, ...call }: Request) {
    const isInPath = version && SETUPS[this.edition.setup].versioning === VersioningType.URI;
    const headers = { ...call.headers, ...(version && { 'x-version': version }) };
    const url = `/api${isInPath ? `/v${version}` : ''}${path}`;
    return this.app.request(method, url, { ...call, headers });
  }

  /** The key is the order, unless it is given. */
  pay(operation: string, payment: Payment, key = payment.order, headers = {}) {
    return this.send({ path: `/${operation}`, key, json: payment, headers });
  }

  find(operation: string, key: string) {
    return this.ledger.find({ account: 'alice', operation, key });
  }

  async mutate(key: string, query: string) {
    return (await this.app.post('/graphql', { key, json: { query } })).json;
  }

  /** Gives each value of the reply, or its error. */
  async sendMessage(pattern: string) {
    const options = { host: '127.0.0.1', port: this.messagePort };
    const client = ClientProxyFactory.create({ transport: Transport.TCP, options });
    const replies = client
      .send(pattern, { id: pattern, user: { id: 'alice' }, sku: 'bücher' })
      .pipe(
        catchError((error) => of({ error })),
        toArray(),
      );
    return lastValueFrom(replies).finally(() => client.close());
  }

  /** Opens the console's page of a business id's first try, or posts a form to it. */
  async console(businessId: string, form?: string) {
    const { id } = await this.entry(businessId);
    const headers = { cookie: 'staff=sam', origin: this.app.url, 'content-type': 'text/plain' };
    const method = form ? 'POST' : 'GET';
    return this.send({ method, path: `/console/operations/${id}`, body: form, headers });
  }

  entry(businessId: string) {
    return this.app.dataSource
      .getRepository('IdempotencyEntry')
      .findOneOrFail({ where: { businessId }, order: { acceptedAt: 'ASC' } });
  }
}

/** What a replay repeats. */
export function answerOf({ status, headers, bytes }: Reply) {
  const names = ['content-type', 'location', 'etag', 'x-receipt'].filter((name) => headers[name]);
  const kept = Object.fromEntries(names.map((name) => [name, headers[name]]));
  return { status, headers: kept, body: bytes.toString('base64') };
}
