import type { RouteInfo } from '../../core/discovery/route-info.js';

export const FINDING_KINDS: readonly FindingKind[] = [
  'unprotected',
  'not-replayed',
  'call-in-transaction',
  'undone-write',
  'shared-work',
];

/**
 * - `unprotected`: the route wrote or called out, and nothing protects it.
 * - `not-replayed`: the second send did not get the first answer.
 * - `call-in-transaction`: the handler called another system while it had uncommitted writes.
 * - `undone-write`: the handler wrote and then threw 401 or 403, which rolled the write back.
 * - `shared-work`: the request depended on another's uncommitted write.
 */
export type FindingKind =
  'unprotected' | 'not-replayed' | 'call-in-transaction' | 'undone-write' | 'shared-work';

export interface Finding {
  /** As in `POST /orders`. */
  route: string;
  kind: FindingKind;
  /** Where in the app's code, and what to do. */
  detail: string;
}

/** A finding that the team has looked at, and will live with. */
export interface AcceptedFinding extends Pick<Finding, 'route' | 'kind'> {
  reason: string;
}

/** What the suite has shown of one route. */
export class RouteEvidence {
  hasSucceeded = false;
  hasReplayed = false;
  readonly details = new Map<FindingKind, string>();
  /** Why a transaction would do harm, on a route that has none. */
  caution?: string;

  constructor(readonly info: RouteInfo) {}

  /** Only the first of each kind is worked out, since reading stacks is slow. */
  find(kind: FindingKind, detail: () => string): void {
    if (!this.details.has(kind)) this.details.set(kind, detail());
  }
}

export class Findings {
  private readonly reached = new Map<string, RouteEvidence>();

  constructor(private readonly accepted: readonly AcceptedFinding[]) {
    for (const { route, kind, reason } of accepted) {
      if (typeof route === 'string' && FINDING_KINDS.includes(kind) && reason?.trim()) continue;
      throw new Error(
        `checkRetries cannot accept "${kind}" of "${route}". Give a route such as 'POST /orders', ` +
          `a reason, and one of these kinds: ${FINDING_KINDS.join(', ')}.`,
      );
    }
  }

  reach(info: RouteInfo): RouteEvidence {
    const evidence = this.reached.get(info.route) ?? new RouteEvidence(info);
    this.reached.set(info.route, evidence);
    return evidence;
  }

  open(): Finding[] {
    return [...this.reached]
      .flatMap(([route, { details }]) =>
        [...details].map(([kind, detail]) => ({ route, kind, detail })),
      )
      .filter(({ route, kind }) => !this.reasonFor(route, kind));
  }

  /** A row for each of `routes`, and for any read route that has a finding. */
  table(routes: RouteInfo[]): string {
    const others = [...this.reached.values()]
      .filter(
        ({ info, details }) =>
          details.size > 0 && !routes.some(({ route }) => route === info.route),
      )
      .map(({ info }) => info);
    const rows = [
      ['route', 'protected by', 'result'],
      ...[...routes, ...others].map((info) => [
        info.route,
        info.declaredBy ?? 'nothing',
        this.resultOf(info),
      ]),
    ];
    const widthOf = (column: number): number =>
      Math.max(...rows.map((row) => row[column]?.length ?? 0));
    const widths = [widthOf(0), widthOf(1), 0];
    return rows
      .map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  '))
      .join('\n');
  }

  private resultOf({ route, declaredBy }: RouteInfo): string {
    const evidence = this.reached.get(route);
    if (!evidence) return 'never reached';
    const { details, caution, hasSucceeded, hasReplayed } = evidence;
    const results = [...details.keys()].map((kind) => {
      const reason = this.reasonFor(route, kind);
      return reason ? `${kind} (accepted: ${reason})` : kind;
    });
    if (caution && declaredBy === 'everyRoute') results.push(`keep under everyRoute: ${caution}`);
    if (results.length > 0) return results.join('; ');
    if (!hasSucceeded) return 'reached, but never with success';
    if (!declaredBy) return 'no write or call seen';
    if (!hasReplayed) return 'reached, but never replayed';
    return declaredBy === 'everyRoute' ? 'replayed; can take @Idempotent' : 'replayed';
  }

  reasonFor(route: string, kind: FindingKind): string | undefined {
    return this.accepted.find((each) => each.route === route && each.kind === kind)?.reason;
  }
}

export function listOf(findings: Finding[]): string {
  return findings.map(({ route, kind, detail }) => `${route}: ${kind}\n  ${detail}`).join('\n\n');
}
