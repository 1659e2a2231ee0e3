import { QueryFailedError } from 'typeorm';
import { serverDatabases } from '../../support/index.js';

export const mysqlFamily = serverDatabases.filter((database) => database !== 'postgres');

/** The module's refusal of a read that might see an old snapshot. It must name the cure. */
export function isRefusal(error: Error): boolean {
  return !(error instanceof QueryFailedError) && /isolation/.test(error.message);
}
