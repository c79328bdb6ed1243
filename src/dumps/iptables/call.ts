import type {Family} from '../../base/address.ts';
import type {Table} from '../../model/rule.ts';
import {type Excerpt, toolCall} from '../dump.ts';

/** What the command above a dump tells about it. */
export type Call = {
  readonly family: Family;
  readonly backend?: Table['backend'];
  /** Undefined for an iptables-save of all tables. */
  readonly table?: string;
  readonly chain?: string;
  readonly saves: boolean;
};

const TOOL = /(?:^|\/)ip(6?)tables(?:-(legacy|nft))?(-save)?$/;

/** Undefined unless the command prints rules. */
export function readCall(excerpt: Excerpt): Call | undefined {
  const [tool, ...words] = toolCall(excerpt, TOOL) ?? [];
  const [, six, backend, save] = TOOL.exec(tool ?? '') ?? [];
  const line = ` ${words.join(' ')}`;
  if (!tool || !(save || / (-[a-z]*[LS]|--list)/.test(line))) return undefined;
  const TABLE = / (?:-[nvxc]*t ?|--table[ =])(\S+)/;
  const chain = line
    .replace(TABLE, '')
    .split(' ')
    .find(word => /^[A-Za-z]/.test(word));
  return {
    family: six ? 6 : 4,
    backend: backend ? (`iptables-${backend}` as Table['backend']) : undefined,
    table: TABLE.exec(line)?.[1] ?? (save ? undefined : 'filter'),
    chain: save ? undefined : chain,
    saves: Boolean(save),
  };
}
