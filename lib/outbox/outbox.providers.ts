import type { Provider } from '@nestjs/common';
import { EffectHandlers } from '../ledger/decisions/effect-handlers.js';
import { OutboxHandlers } from './api/outbox-handlers.js';
import { AttemptEffects } from './api/attempt-effects.js';
import { EffectOutbox } from './api/effect-outbox.js';
import { EffectReviews } from './api/effect-reviews.js';
import { EffectWriter } from './api/effect-writer.js';
import { EffectCounts } from './storage/effect-counts.js';
import { EffectLeases } from './storage/effect-leases.js';
import { EffectResults } from './storage/effect-results.js';
import { EffectRepository } from './storage/effect.repository.js';
import { RecentTime } from './storage/recent-time.js';
import { Dispatcher } from './worker/dispatcher.js';
import { EffectGauges } from './worker/effect-gauges.js';
import { EffectSender } from './worker/effect-sender.js';
import { EffectTraces } from './worker/effect-traces.js';
import { HandlerRegistry } from './worker/handler.registry.js';
import { OpenTelemetry } from './worker/open-telemetry.js';
import { SettledCalls } from './worker/settled-calls.js';
import { UnhandledEffects } from './worker/unhandled-effects.js';

export const outboxProviders: Provider[] = [
  { provide: OpenTelemetry, useFactory: () => OpenTelemetry.load() },
  { provide: EffectHandlers, useClass: OutboxHandlers },
  AttemptEffects,
  Dispatcher,
  EffectCounts,
  EffectGauges,
  EffectLeases,
  EffectOutbox,
  EffectRepository,
  EffectResults,
  EffectReviews,
  EffectSender,
  EffectTraces,
  EffectWriter,
  HandlerRegistry,
  RecentTime,
  SettledCalls,
  UnhandledEffects,
];
