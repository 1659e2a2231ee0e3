import { Controller, Injectable } from '@nestjs/common';
import {
  Client,
  ClientsModule,
  EventPattern,
  Payload,
  Transport,
  type ClientProxy,
} from '@nestjs/microservices';
import { AsyncLocalStorage } from 'node:async_hooks';
import { lastValueFrom } from 'rxjs';
import {
  databases,
  describeEach,
  freePort,
  serverDatabases,
  startApp,
  startProxy,
  until,
  useApp,
  useDatabase,
} from '../../support/index.js';
import { Order, OrdersController, ordersOf } from './orders.js';

const tcp = {
  transport: Transport.TCP,
  options: { host: '127.0.0.1', port: await freePort() },
} as const;
const received = [];
const outsideRequest = AsyncLocalStorage.snapshot();

@Controller()
class Listener {
  @EventPattern('placed')
  placed(@Payload() event) {
    received.push(event.ref);
  }
}

@Injectable()
class Notifier {
  @Client(tcp) client: ClientProxy;
}

describe('an event', () => {
  const unreachable = () => Promise.reject(new Error('The broker is down.'));
  const app = useApp(
    { database: databases[0] },
    {
      entities: [Order],
      controllers: [OrdersController, Listener],
      providers: [Notifier],
      imports: [ClientsModule.register([{ name: 'events', ...tcp }])],
      configure: (nest) => nest.connectMicroservice(tcp).listen(),
    },
  );
  const { handle, save, saveInAnother } = ordersOf(app);

  describe.each([
    ['ClientsModule', () => app.nest.get('events')],
    ['@Client', () => app.nest.get(Notifier).client],
  ])('sent with a client of %s', (_, clientOf) => {
    const emit = (event: object) => lastValueFrom(clientOf().emit('placed', event));
    beforeEach(() => void (received.length = 0));
    afterEach(() => jest.restoreAllMocks());

    /** The events that were sent so far: one connection delivers them in order. */
    async function sent() {
      await outsideRequest(() => emit({ ref: 'mark' }));
      await until(() => received.includes('mark'));
      return received.splice(0).filter((ref) => ref !== 'mark');
    }

    it('follows the commit, as it was given, whether or not it is awaited', async () => {
      const reply = await handle(async () => {
        await emit({ ref: 'before' });
        const order = await save('awaited');
        await emit(order);
        order.ref = 'unawaited';
        clientOf().emit('placed', order);
        order.ref = 'changed';
        return sent();
      });
      expect(reply.json).toEqual(['before']);
      await until(() => expect(received).toEqual(['awaited', 'unawaited']));
    });

    it('is never sent after a rollback, also of an inner transaction', async () => {
      const emitAndFail = async () => {
        await emit(await save('undone'));
        throw new Error('No.');
      };
      await handle(emitAndFail);
      await handle(async () => {
        await app.dataSource.transaction(emitAndFail).catch(() => undefined);
        await emit(await save('kept'));
      });
      await until(() => expect(received).toEqual(['kept']));
    });

    it.each(['ambient', 'plain'])(
      'of the %s route follows the commit of another request that has its write',
      async (route) => {
        const undone = await saveInAnother({ route, commits: false, publish: emit, look: sent });
        expect([undone, await sent()]).toEqual([{ status: 500, seen: [] }, []]);

        const kept = await saveInAnother({ route, commits: true, publish: emit, look: sent });
        expect(kept).toEqual({ status: 201, seen: [] });
        await until(() => expect(received).toEqual(['handed over']));
      },
    );

    it('fails its handler if it has no data, or the client cannot connect', async () => {
      const empty = await handle(() => save('failed').then(() => emit(undefined)));
      jest.spyOn(clientOf(), 'connect').mockImplementation(unreachable);
      const down = await handle(async () => emit(await save('failed')));

      expect([empty.status, down.status]).toEqual([500, 500]);
      expect(await app.count(Order, { ref: 'failed' })).toBe(0);
    });
  });

  it('leaves the client as it was when the app closes', async () => {
    const client = app.nest.get('events');
    expect(Object.hasOwn(client, 'emit')).toBe(true);
    await app.close();
    expect(Object.hasOwn(client, 'emit')).toBe(false);
  });
});

describeEach(serverDatabases, 'an event whose commit is not confirmed', (name) => {
  const database = useDatabase(name);

  it('is logged as not sent', async () => {
    const proxy = await startProxy(database);
    const imports = [ClientsModule.register([{ name: 'events', ...tcp }])];
    const app = await startApp(
      { database: proxy },
      { entities: [Order], controllers: [OrdersController], imports },
    );
    const { handle, save } = ordersOf(app);
    try {
      await handle(async () => {
        app.nest.get('events').emit('placed', await save());
        void proxy.cut(/COMMIT/, 'after');
      });
      await until(() => app.logs.some(({ text }) => text.includes('"placed" was not sent')));
    } finally {
      await app.close();
      await proxy.close();
    }
  });
});
