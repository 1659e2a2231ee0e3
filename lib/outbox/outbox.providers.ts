import type { Provider } from '@nestjs/common';
import { AttemptEffects } from './attempt-effects.js';
import { EffectTraces } from './effect-traces.js';
import { SettledCalls } from './settled-calls.js';
import { UnhandledEffects } from './unhandled-effects.js';
import { EffectSender } from './effect-sender.js';
import { Dispatcher } from './dispatcher.js';
import { EffectOutbox } from './effect-outbox.js';
import { EffectReviews } from './effect-reviews.js';
import { EffectRepository } from './effect.repository.js';
import { HandlerRegistry } from './handler.registry.js';

export const outboxProviders: Provider[] = [
  { provide: EffectTraces, useFactory: () => EffectTraces.load() },
  AttemptEffects,
  EffectSender,
  Dispatcher,
  EffectOutbox,
  EffectRepository,
  EffectReviews,
  HandlerRegistry,
  SettledCalls,
  UnhandledEffects,
];
