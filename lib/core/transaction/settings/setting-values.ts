import type { SettingValue } from '../../dialects/settings/settings-dialect.js';

export interface Assignment {
  readonly value: SettingValue;
  /** Absent if no transaction's end can take it back. Once false, it stays false. */
  readonly holds?: () => boolean;
}

/** The values that settings have been given. When one ends, the one before it holds again. */
export class SettingValues {
  private readonly assignments = new Map<string, Assignment[]>();

  get names(): string[] {
    return [...this.assignments.keys()];
  }

  get isEmpty(): boolean {
    return this.assignments.size === 0;
  }

  get(name: string): Assignment | undefined {
    const assignments = this.assignments.get(name) ?? [];
    while (assignments.at(-1)?.holds?.() === false) assignments.pop();
    return assignments.at(-1);
  }

  add(name: string, assignment: Assignment): void {
    const earlier = assignment.holds && this.get(name) ? this.assignments.get(name) : undefined;
    if (earlier) earlier.push(assignment);
    else this.assignments.set(name, [assignment]);
  }

  clear(): void {
    this.assignments.clear();
  }

  /** Gives a function that brings back the values that hold now. */
  save(): () => void {
    const saved = this.names.map((name) => [name, this.get(name)] as const);
    return () => {
      for (const [name, assignment] of saved) {
        if (assignment) this.add(name, { value: assignment.value });
      }
    };
  }
}
