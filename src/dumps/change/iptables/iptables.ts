import {counted} from '../../../base/words.ts';
import type {Chain, Rule} from '../../../model/rule.ts';
import {parseEdit} from '../../iptables/edits.ts';
import {TARGET_BY_NAME} from '../../iptables/extensions.ts';
import {isHook, readPolicy} from '../../iptables/piece.ts';
import {Unreadable} from '../../rules/steps.ts';
import {type Change, needed, orMeant, refused, undumped, unmodelled} from '../change.ts';
import {allRules, flushChain, isExact, type OpenTable, putChain, removeChain, targetsOf} from '../tables.ts';
import {checkRule, compileSpec, indexOfRule, readSpec} from './rule.ts';
import {tableFor} from './table.ts';

const LONGEST_NAME = 28;

/** One command at work on its table. */
class Editor {
  constructor(
    private readonly change: Change,
    private readonly table: OpenTable,
  ) {}

  chain(name: string): Chain {
    const {chains, whole} = this.table;
    if (!chains.has(name) && !whole) throw this.lacking(`a chain ${name} in table ${this.table.name}`);
    const other = this.change.node.rules.tables.find(table => table.name !== this.table.name && table.chains.has(name));
    if (chains.has(name)) return chains.get(name) as Chain;
    const hint = other ? `; table ${other.name} has one` : orMeant(name, chains.keys());
    throw refused(`table ${this.table.name} has no chain ${name}${hint}`);
  }

  insert(chain: Chain, options: string, position?: number): void {
    const rules = this.newRules(chain, options);
    if (position === undefined) this.splice(chain, chain.rules.length, 0, rules);
    // Each rule of a list of addresses goes to that position in turn.
    else this.splice(chain, position === 1 ? 0 : this.indexAt(chain, position, 1), 0, rules.toReversed());
  }

  replace(chain: Chain, options: string, position: number): void {
    const rules = this.newRules(chain, options);
    if (rules.length > 1) throw refused('-R takes one address');
    this.splice(chain, this.indexAt(chain, position), 1, rules);
  }

  deleteAt(chain: Chain, position: number): void {
    this.splice(chain, this.indexAt(chain, position), 1);
  }

  /** `-C` only looks. */
  deleteLike(name: string, options: string, count: number): void {
    for (const wanted of compileSpec(readSpec(options), this.table, this.change)) {
      const chain = this.chain(name);
      const at = indexOfRule(wanted, chain, this.table);
      if (at < 0 && (chain.partial || this.table.caveat)) throw this.lacking(`such a rule in ${name}`);
      if (at < 0) throw refused(`${name} has no such rule; every option must be as in the dump, the comment too`);
      this.splice(chain, at, count);
    }
  }

  setPolicy(chain: Chain, word: string): void {
    const base = needed(chain.base, 'only a built-in chain has a policy');
    const policy = needed(/^\w+$/.test(word) ? readPolicy(word) : undefined, 'a policy is ACCEPT or DROP');
    if (policy === 'drop' && this.table.name === 'nat') throw refused('table nat drops nothing');
    putChain(this.table, chain, {base: {...base, policy, disputedBy: undefined}, place: this.change.place});
  }

  create(name: string): void {
    if (this.table.chains.has(name)) throw refused(`the chain ${name} exists`);
    if (TARGET_BY_NAME.has(name)) throw refused(`${name} is the name of a target`);
    if (name.length > LONGEST_NAME) throw refused(`a chain's name has at most ${LONGEST_NAME} characters`);
    if (isHook(name)) throw unmodelled("a chain of one's own with the name of a hook");
    putChain(this.table, {name, place: this.change.place, partial: false, rules: []});
  }

  flush(name?: string): void {
    for (const chain of this.chains(name)) flushChain(this.table, chain);
  }

  remove(name?: string): void {
    if (name && isHook(name)) throw unmodelled('deleting a built-in chain');
    if (!this.table.whole) throw this.lacking('all the rules that may jump to it');
    const doomed = this.chains(name).filter(chain => !chain.base);
    const filled = doomed.find(chain => chain.rules.length > 0);
    if (filled) throw refused(`the chain ${filled.name} is not empty`);
    const used = new Set(targetsOf(allRules(this.table)));
    for (const chain of doomed) {
      if (used.has(chain.name)) throw refused(`a rule still jumps to ${chain.name}`);
      removeChain(this.table, chain.name);
    }
  }

  rename(chain: Chain, name: string): void {
    if (chain.base) throw refused('a built-in chain keeps its name');
    if (!this.table.whole) throw this.lacking('all the rules that may jump to it');
    this.create(name);
    removeChain(this.table, chain.name);
    putChain(this.table, chain, {name});
    const leadsThere = (step: Rule['steps'][number]): boolean =>
      'action' in step && 'chain' in step.action && step.action.chain === chain.name;
    const renamed = (rule: Rule): Rule => ({
      ...rule,
      text: rule.text.replace(/(?<= -[jg] )\S+/, name),
      steps: rule.steps.map(step =>
        'action' in step && leadsThere(step) ? {action: {...step.action, chain: name}} : step,
      ),
    });
    for (const each of this.chains()) {
      const rules = each.rules.map(rule => (rule.steps.some(leadsThere) ? renamed(rule) : rule));
      putChain(this.table, each, {rules});
    }
  }

  private chains(name?: string): Chain[] {
    if (!name && !this.table.whole) throw this.lacking(`all of table ${this.table.name}`);
    return name ? [this.chain(name)] : [...this.table.chains.values()];
  }

  private newRules(chain: Chain, options: string): Rule[] {
    const spec = readSpec(options);
    const rules = compileSpec(spec, this.table, this.change);
    checkRule(spec, rules[0], chain, this.table, this.change);
    return rules;
  }

  private indexAt(chain: Chain, position: number, beyond = 0): number {
    if (!isExact(chain)) throw this.lacking(`which rule of ${chain.name} has that number`);
    const {length} = chain.rules;
    if (position < 1 || position > length + beyond) throw refused(`${chain.name} has ${counted(length, 'rule')}`);
    return position - 1;
  }

  private splice(chain: Chain, at: number, count: number, rules: readonly Rule[] = []): void {
    putChain(this.table, chain, {rules: chain.rules.toSpliced(at, count, ...rules)});
  }

  private lacking(what: string): Unreadable {
    return undumped(what, `${this.change.words[0]}-save`);
  }
}

export function changeIptables(change: Change): void {
  const isCheck = /(?<= )(?:-C|--check)(?= )/;
  const edit = parseEdit(change.text.replace(isCheck, '-D'));
  if (!edit) throw new Unreadable('it is none of -A, -I, -R, -D, -C, -P, -N, -E, -F and -X with their arguments');
  const {verb, chain: name = '', position, rest} = edit;
  const editor = new Editor(
    change,
    tableFor(change, edit.table ?? 'filter', change.words[0].startsWith('ip6') ? 6 : 4),
  );
  const takesRest = verb === 'D' ? position === undefined : 'AIRPE'.includes(verb);
  if ((rest && !takesRest) || (position !== undefined && !'IRD'.includes(verb)))
    throw refused(`-${verb} does not take ${takesRest || !rest ? position : rest}`);
  if (verb === 'A') editor.insert(editor.chain(name), rest);
  else if (verb === 'I') editor.insert(editor.chain(name), rest, position ?? 1);
  else if (verb === 'R') editor.replace(editor.chain(name), rest, needed(position, '-R needs the number of a rule'));
  else if (verb === 'D' && position !== undefined) editor.deleteAt(editor.chain(name), position);
  else if (verb === 'D') editor.deleteLike(name, rest, isCheck.test(change.text) ? 0 : 1);
  else if (verb === 'P') editor.setPolicy(editor.chain(name), rest);
  else if (verb === 'E') editor.rename(editor.chain(name), rest);
  else if (verb === 'N') editor.create(name);
  else if (verb === 'F') editor.flush(name);
  else if (verb === 'X') editor.remove(name);
  else throw unmodelled('zeroing counters');
}
