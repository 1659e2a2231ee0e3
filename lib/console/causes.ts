import type { Tables } from '../ledger/storage/ledger-tables.js';

/** Why an entry needs a person. The first that applies is its cause. */
export const CAUSES = [
  'paid_twice',
  'contradicted',
  'held',
  'unknown',
  'waiting',
  'follow-up',
  'declined',
] as const;

export type Cause = (typeof CAUSES)[number];

/** SQL for the place of an entry's cause in `CAUSES`. `entry.state` lags behind a send under way. */
export function causeSql({ effects }: Tables): string {
  const place = (cause: Cause): number => CAUSES.indexOf(cause);
  const ofEffect = `CASE WHEN effect.state = 'unknown' THEN ${place('unknown')}
    WHEN effect.state = 'pending' THEN ${place('waiting')}
    WHEN effect.settledCallTries IS NOT NULL THEN ${place('follow-up')}
    ELSE ${place('declined')} END`;
  const ofEffects = effects
    .select([])
    .addSelect(`MIN( ${ofEffect} )`)
    .where('effect.entryId = entry.id');
  return `CASE WHEN entry.alert = 'paid_twice' THEN ${place('paid_twice')}
    WHEN entry.alert = 'contradicted' THEN ${place('contradicted')}
    WHEN entry.hold = 'open' THEN ${place('held')}
    ELSE COALESCE((${ofEffects.getQuery()}), ${place('unknown')}) END`.replace(/\s+/g, ' ');
}
