// What -A, -I, -D, -R, -N, -F, -X and -P do to a table, typed as commands or given to iptables-restore.
import {memo} from '../../base/maps.ts';
import {placeOf} from '../dump.ts';
import {signatureOf} from '../rules/signature.ts';
import type {ReadContext, RuleSource} from '../rules/source.ts';
import type {Doubt} from '../rules/steps.ts';
import {byWord} from '../words.ts';
import {ruleCompiler} from './compile.ts';
import {type Dialect, SAVED} from './dialect.ts';
import {chainIn, type DumpedChain, type DumpedRule, type Piece, readPolicy} from './piece.ts';
import {hooksOf} from './placement.ts';
import {splitWords} from './words.ts';

type Edit = {
  readonly verb: string;
  readonly table?: string;
  readonly chain?: string;
  /** Counted from 1. */
  readonly position?: number;
  /** The rule's options, or the policy. */
  readonly rest: string;
};

const VERBS = byWord({
  '-A --append': 'A',
  '-I --insert': 'I',
  '-D --delete': 'D',
  '-R --replace': 'R',
  '-N --new-chain --new': 'N',
  '-F --flush': 'F',
  '-X --delete-chain': 'X',
  '-P --policy': 'P',
  '-E --rename-chain': 'E',
  '-Z --zero': 'Z',
});
const VARIABLE = /\$[\w{(]/;

/** Undefined unless the words change a table. They may begin with the tool's name. */
export function parseEdit(text: string): Edit | undefined {
  const words = splitWords(text).flatMap(word => /^(--[a-z-]+)=(.+)/.exec(word)?.slice(1) ?? word);
  const take = (option: RegExp, values: RegExp): string | undefined => {
    const at = words.findIndex((word, index) => option.test(word) && words[index - 1] !== '--comment');
    return at < 0 ? undefined : words.splice(at, values.test(words[at + 1] ?? '') ? 2 : 1)[1];
  };
  if (!words[0]?.startsWith('-')) words.shift();
  const table = take(/^(?:-t|--table)$/, /^\w/);
  for (const option of [/^(?:-w|--wait)$/, /^(?:-W|--wait-interval)$/, /^(?:-v|--verbose)$/]) take(option, /^\d+$/);
  const at = words.findIndex(word => VERBS.has(word));
  if (at < 0) return undefined;
  const verb = VERBS.get(words.splice(at, 1)[0]) as string;
  const chain = /^[^-!]/.test(words[at] ?? '') ? words.splice(at, 1)[0] : undefined;
  const position = /^\d+$/.test(words[at] ?? '') ? Number(words.splice(at, 1)[0]) : undefined;
  const rest = words.join(' ');
  const hasOperand = 'AIDR'.includes(verb) ? /^[-!]/.test(rest) || position : rest;
  const isWellFormed = 'AIDRPE'.includes(verb) ? hasOperand : !/^\w/.test(rest);
  return isWellFormed && (chain || 'FXZ'.includes(verb)) ? {verb, table, chain, position, rest} : undefined;
}

/** A shell's variable has no value here, so its option is left out. */
const asSaved = (text: string): string =>
  `-A X ${parseEdit(text)?.rest ?? ''}`.replace(/ (?:! )?(?!-[jg] |--to)-[\w-]+ "?\S*\$[\w{(]\S*/g, '');

const TYPED: Dialect = {...SAVED, saved: text => SAVED.saved(asSaved(text))};

function doubtOf(text: string): Doubt | undefined {
  const variable = splitWords(text).find((word, at) => at > 0 && VARIABLE.test(word));
  return variable ? {text: variable, usually: false, why: 'no dump shows the value of that variable'} : undefined;
}

/** By the text of each rule, so that a script of many deletions compiles each once. */
const keysIn = memo((_: DumpedChain) => new Map<string, string>());

function positionOf(chain: DumpedChain, wanted: DumpedRule, context: ReadContext): number {
  const compile = ruleCompiler(context, () => undefined);
  const keys = keysIn(chain);
  const sight = chain.length > 0 && chain.source(0).dialect.caveat ? 'no interfaces' : 'all';
  const keyOf = ({dialect, text, excerpt, index}: DumpedRule): string => {
    if (!keys.has(text)) {
      const saved = dialect.saved(text);
      keys.set(text, signatureOf({...compile(saved.text, saved.from), text, place: placeOf(excerpt, index)}, sight));
    }
    return keys.get(text) as string;
  };
  const key = keyOf(wanted);
  return [...chain.sources()].findIndex(source => keyOf(source) === key);
}

export type EditLine = RuleSource & {readonly edit: Edit};

export function applyEdit(piece: Piece, {edit, text, excerpt, index}: EditLine, context: ReadContext): void {
  const {verb, position, rest} = edit;
  if (verb === 'F' || verb === 'N') {
    for (const name of edit.chain ? [edit.chain] : new Set([...hooksOf(piece.table ?? ''), ...piece.chains.keys()])) {
      const chain = chainIn(piece, name, excerpt, index);
      if (verb === 'F') chain.splice(0, chain.length);
      chain.partial &&= chain.length > 0;
    }
    return;
  }
  // Only an empty chain that nothing jumps to can be deleted.
  if (verb === 'X' || verb === 'Z') return;
  const chain = chainIn(piece, edit.chain as string, excerpt, index);
  const source = {text, index, excerpt, dialect: TYPED, doubt: doubtOf(text)};
  if (verb === 'P') chain.policy = readPolicy(rest);
  else if (verb === 'A') chain.add(source);
  else if (verb === 'I') chain.splice((position ?? 1) - 1, 0, source);
  else if (verb === 'E')
    context.skip(excerpt, index, 'renaming a chain is not modelled; give the output of iptables-save');
  else if (position && chain.partial) context.skip(excerpt, index, 'no dump shows which rule has that number');
  else {
    const at = position ? position - 1 : positionOf(chain, source, context);
    if (at >= 0) chain.splice(at, 1, ...(verb === 'R' ? [source] : []));
  }
}
