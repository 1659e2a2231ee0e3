import type { StoredResponse } from '../../operation/delivery.js';
import type { ResponseRecorder } from './response-recorder.js';

/** Keeps the app's response from being complete for the client until its attempt has ended. */
export interface InterceptedResponse {
  readonly recorder: ResponseRecorder;
  /** The app has answered through the Node response, as opposed to a Fastify reply that is held. */
  readonly isAnswering: boolean;
  /** The handler has thrown, so a body that it has begun will never be whole. */
  onHandlerError(): void;
  /** The stream that was to be the body has failed. */
  onStreamError(error: unknown): void;
  /** Sends what is held of the app's response, as it was when it was complete. */
  flush(): void;
  /**
   * Sends another response instead, or cuts the connection if the app's has begun to leave. Whatever
   * the app sends from now on is dropped.
   */
  replace(response: StoredResponse): void;
}

/** By its tag, since a `Response` may come from another copy of undici than Node's. */
export function isWebResponse(value: unknown): value is Response {
  return Object.prototype.toString.call(value) === '[object Response]';
}
