import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { HashedBytes } from '../../../../protocol/fingerprint.js';

/** Wraps `emit`, since a `data` listener would start the stream before the app reads it. */
export function hashWhileRead(file: Readable): () => HashedBytes | undefined {
  const hash = createHash('sha256');
  const emit = file.emit.bind(file);
  file.emit = (event: string, ...args: unknown[]) => {
    if (event === 'data') hash.update(args[0] as Buffer | string);
    return emit(event, ...args);
  };
  return () => (file.readableEnded ? new HashedBytes(hash.digest('hex')) : undefined);
}
