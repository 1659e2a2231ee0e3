import { queryUncast, sendMysql, type MysqlConnection } from '../mysql/mysql-connection.js';
import { raw, sql } from '../sql.js';
import { codeOf, mayWrite } from '../statement-text.js';
import { callsIn, type SettingChanges, type SettingsDialect } from './settings-dialect.js';

/** A setting's name is the expression that reads it. */
const DATABASE = 'DATABASE()';
const USE = /(?:^|;)\s*USE\b/i;
const ASSIGNS = /(?:^|;)\s*(?:SET|CALL)\b|:=|\bINTO\s+@/i;
const VARIABLE = /(?<![\w@$])@[\w.$]+/g;
/** A role, or a variable whose name is quoted. */
const UNNAMED = /(?:^|;)\s*SET\s+ROLE\b|(?:\bSET|,)\s*@\s/i;

export const mysqlSettings: SettingsDialect<MysqlConnection> = {
  rollsBack: false,
  inExpression: /:=/,

  changesOf(text) {
    const code = codeOf(text, 'mysql');
    const mayCall = /^\s*(?:SELECT|CALL|DO)\b/i.test(code) && mayWrite(text, 'mysql');
    return changesIn(code, ASSIGNS.test(code), mayCall ? callsIn(text) : []);
  },

  /** On the attempt's connection, this read would make a snapshot and change `ROW_COUNT()`. */
  async changesOfRoutines(_connection, name, queryBesidePool) {
    const rows = await queryBesidePool(
      sql`SELECT ROUTINE_DEFINITION AS definition FROM information_schema.ROUTINES
        WHERE ROUTINE_NAME = ${name} AND ROUTINE_DEFINITION IS NOT NULL`,
    );
    return rows.map(({ definition }) => {
      const code = codeOf(String(definition), 'mysql');
      return changesIn(code, true, callsIn(code));
    });
  },

  /** Gives each variable as a literal, so that a number stays a number and keeps all its digits. */
  async read(connection, names) {
    const columns = names.map((name, at) => `${name} AS \`${at}\``);
    const [row, fields] = await select(connection, `SELECT ${columns.join(', ')}`);
    return names.map((name, at) => {
      const value = row[at];
      if (value === null) return null;
      if (name === DATABASE) return connection.format('??', [value]);
      const isNumber = NUMBER_TYPES.has(fields[at]?.columnType);
      return isNumber ? (value as string | number).toString() : connection.format('?', [value]);
    });
  },

  async write(connection, values) {
    const database = values.get(DATABASE);
    if (database) await sendMysql(connection, raw(`USE ${database}`));
    const variables = [...values].filter(([name]) => name !== DATABASE);
    const assignments = variables.map(([name, value]) => `${name} = ${value ?? 'NULL'}`);
    if (variables.length > 0) await sendMysql(connection, raw(`SET ${assignments.join(', ')}`));
  },
};

/** The protocol's codes for LONG, DOUBLE, LONGLONG and NEWDECIMAL. */
const NUMBER_TYPES = new Set<number | undefined>([3, 5, 8, 246]);

type Selected = [row: Record<number, unknown>, fields: { columnType: number }[]];

function select(connection: MysqlConnection, text: string): Promise<Selected> {
  const statement = { sql: text, supportBigNumbers: true };
  return new Promise((resolve, reject) => {
    queryUncast(connection, statement, [], (error, rows, fields?: unknown) => {
      if (error) reject(error);
      else resolve([(rows as unknown[])[0], fields] as Selected);
    });
  });
}

/** A variable that the text only reads is taken along, which changes nothing. */
function changesIn(code: string, assigns: boolean, calls: string[]): SettingChanges {
  const names: string[] = assigns ? (code.toLowerCase().match(VARIABLE) ?? []) : [];
  if (USE.test(code)) names.push(DATABASE);
  const named = names.map((name) => ({ name, isLocal: false }));
  return { named, hasUnnamed: assigns && UNNAMED.test(code), calls };
}
