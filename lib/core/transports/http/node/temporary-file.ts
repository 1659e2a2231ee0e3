import { randomUUID } from 'node:crypto';
import { open, unlink, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Without a name no other process can open it, and not even a crash leaves it behind. */
export async function openTemporaryFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `idempotency-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  await unlink(path).catch(async (error: unknown) => {
    await file.close();
    throw error;
  });
  return file;
}
