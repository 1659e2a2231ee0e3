/** A colon that is escaped or doubled, or that opens a group of a pattern, starts no parameter. */
const PARAMETER = /(?<![\\:?])([:*])[A-Za-z_$][\w$]*/g;

/**
 * What stands for an unnamed operation in the ids of its keys: its name without the names of its
 * parameters, which callers never see. Stored rows are found by it, so it is fixed for good.
 */
export function scopeOfRoute(name: string): string {
  return /^[A-Z]+ /.test(name) ? name.replace(PARAMETER, '$1') : name;
}
