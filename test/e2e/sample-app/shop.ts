import {
  checkRetries,
  type AcceptedFinding,
  type RetryCheck,
} from 'nestjs-typeorm-idempotency/testing';
import { DataSource, type EntityTarget, type ObjectLiteral } from 'typeorm';
import { type RunningShop, startShop } from '../../../sample-app/start-shop.js';
import {
  type Call,
  type DatabaseName,
  HttpClient,
  isServer,
  useDatabase,
} from '../../support/index.js';

export const STAFF = { authorization: `Basic ${btoa('support:support')}` };

const accept: AcceptedFinding[] = [
  {
    route: 'POST /support/resolutions',
    kind: 'unprotected',
    reason: 'The ledger takes a repeated decision as the same one.',
  },
  {
    route: 'POST /support/intents',
    kind: 'unprotected',
    reason: 'A new intent revokes the one whose reply was lost.',
  },
];

/** The sample shop, called with an account's bearer token. */
export class Shop extends HttpClient {
  running!: RunningShop;
  check!: RetryCheck;
  readonly provider = new HttpClient();

  override request(method: string, path: string, { account = 'alice', ...call }: Call = {}) {
    const headers = { ...(account && { authorization: `Bearer ${account}` }), ...call.headers };
    return super.request(method, path, { ...call, account: null, headers });
  }

  count(entity: EntityTarget<ObjectLiteral>, where: ObjectLiteral = {}): Promise<number> {
    return this.running.app.get(DataSource).manager.countBy(entity, where);
  }

  async stockOf(sku: string): Promise<number> {
    return (await this.get('/products')).json.find((product) => product.sku === sku).stock;
  }
}

export function useShop(name: DatabaseName): Shop {
  const shop = new Shop();
  const database = isServer(name) ? useDatabase(name) : undefined;
  beforeAll(async () => {
    const databaseUrl = database?.url.replace(/^\w+/, name);
    shop.running = await startShop({ port: 0, databaseUrl, logLevels: [] }, (app) => {
      shop.check = checkRetries(app, { accept });
    });
    shop.url = shop.running.url;
    shop.provider.url = shop.running.providerUrl;
  });
  afterAll(async () => {
    await shop.running?.close();
    shop.check?.assertSafe();
  });
  return shop;
}
