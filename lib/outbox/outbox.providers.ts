import type { Provider } from '@nestjs/common';
import { EffectSender } from './effect-sender.js';
import { Dispatcher } from './dispatcher.js';
import { EffectOutbox } from './effect-outbox.js';
import { EffectReviews } from './effect-reviews.js';
import { EffectRepository } from './effect.repository.js';
import { HandlerRegistry } from './handler.registry.js';

export const outboxProviders: Provider[] = [
  EffectSender,
  Dispatcher,
  EffectOutbox,
  EffectRepository,
  EffectReviews,
  HandlerRegistry,
];
