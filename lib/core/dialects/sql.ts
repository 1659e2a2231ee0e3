export type Row = Record<string, unknown>;

export type SqlValue = string | number | null;

type Placeholder = (position: number) => string;

interface Rendered {
  by?: Placeholder;
  text?: string;
}

/**
 * A statement or a part of one, with its values kept apart from its text. It is for what a query
 * builder cannot send, such as statements that share a round trip. See `StatementTemplate`.
 */
export class Sql {
  /** `parts` has one more member than `values`: the text before, between and after them. */
  constructor(
    readonly parts: readonly string[],
    readonly values: readonly SqlValue[] = [],
    private readonly rendered: Rendered = {},
  ) {}

  text(placeholder: Placeholder): string {
    const { rendered } = this;
    if (rendered.text === undefined || rendered.by !== placeholder) {
      rendered.by = placeholder;
      rendered.text = this.parts.reduce(
        (text, part, position) => text + placeholder(position) + part,
      );
    }
    return rendered.text;
  }

  /** The same statement with other values, so that its text is rendered only once. */
  with(values: readonly SqlValue[]): Sql {
    return new Sql(this.parts, values, this.rendered);
  }
}

/** Text that is trusted as SQL. Never pass it anything that a user wrote. */
export function raw(text: string): Sql {
  return new Sql([text]);
}

/** Interpolated `Sql` is spliced in; every other value becomes a parameter. */
export function sql(strings: readonly string[], ...inserts: (Sql | SqlValue)[]): Sql {
  const parts: string[] = [];
  const values: SqlValue[] = [];
  let text = strings[0] ?? '';
  const add = (value: SqlValue, after = ''): void => {
    parts.push(text);
    values.push(value);
    text = after;
  };
  inserts.forEach((insert, index) => {
    if (insert instanceof Sql) {
      text += insert.parts[0];
      for (const [position, value] of insert.values.entries())
        add(value, insert.parts[position + 1]);
    } else {
      add(insert);
    }
    text += strings[index + 1] ?? '';
  });
  return new Sql([...parts, text], values);
}

export function join(members: readonly (Sql | SqlValue)[], separator = ', '): Sql {
  return sql(
    members.map((_, index) => (index === 0 ? '' : separator)),
    ...members,
  );
}

export function unionOf(selects: readonly Sql[]): Sql {
  return selects.length === 1 ? (selects[0] as Sql) : join(selects, ' UNION ALL ');
}

/** An object is stored as JSON. */
export function toSqlValue(value: unknown): SqlValue {
  return typeof value === 'object' && value !== null ? JSON.stringify(value) : (value as SqlValue);
}
