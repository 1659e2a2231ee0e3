import { PgInstrumentation } from '@opentelemetry/instrumentation-pg';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { Note } from '../../contract/transaction/stage.js';
import { serveFixture } from '../../support/index.js';
import { OrdersController } from './orders.controller.js';

const spans = [];
const collector = { onStart: (span) => spans.push(span), onEnd() {} };

// It patches pg when that is loaded, which TypeORM does as the app starts.
const instrumentation = new PgInstrumentation();
instrumentation.setTracerProvider(new BasicTracerProvider({ spanProcessors: [collector] }));

await serveFixture(
  { entities: [Note], controllers: [OrdersController] },
  {
    restart(_, config) {
      instrumentation.setConfig(config);
      spans.length = 0;
    },
    spans: () =>
      spans.map(({ name, ended, attributes }) => ({
        name,
        ended,
        statement: attributes['db.query.text'] ?? '',
      })),
  },
);
