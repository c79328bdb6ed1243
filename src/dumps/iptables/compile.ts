import {memo} from '../../base/maps.ts';
import type {Action, Match, Rule} from '../../model/rule.ts';
import type {ReadContext} from '../rules/source.ts';
import {certainFirst, hidden, reasonOf, type Step, toMatch, unknownAction} from '../rules/steps.ts';
import {byWord} from '../words.ts';
import type {MatchExtension, Option, Options} from './extension.ts';
import {MATCH_BY_NAME, MATCHES, TARGET_BY_NAME} from './extensions.ts';
import {readOptions, splitClauses, unquote} from './words.ts';

type CompiledRule = Pick<Rule, 'steps' | 'comment' | 'packets'>;

/** Whether the table has a chain of that name; undefined if the dump does not tell. */
type HasChain = (name: string) => boolean | undefined;

const COMMENT = '-m comment --comment ';
const MATCH_OPTION =
  /^(?:[sd]ports?|(?:source|destination)(?:-ports?)?|src|dst|protocol|(?:in|out)-interface|syn|tcp-flags|c?t?state|icmp(?:v6)?-type)$/;
/** A verdict that ends a sentence, or has an arrow glued to it. */
const PUNCTUATED = /^(-j (?:ACCEPT|DROP|REJECT|RETURN|MASQUERADE))[^\p{L}\d_ ]+$/u;
const MOST_REMEMBERED = 4096;

function byName(all: readonly Option[]): Options {
  const values = new Map<string, string>();
  for (const {name, value} of all) if (!values.has(name)) values.set(name, value);
  return values;
}

const readersOf = memo((extension: MatchExtension) => byWord(extension.options));
export const ownsOption = (extension: MatchExtension, option: Option): boolean => readersOf(extension).has(option.name);

function compileOption(option: Option, all: Options, context: ReadContext, loaded?: MatchExtension): Match | undefined {
  // People leave out `-m tcp`, and put other matches between it and its options.
  const extension = loaded && ownsOption(loaded, option) ? loaded : MATCHES.find(other => ownsOption(other, option));
  if (!extension) return toMatch(hidden(false, `${option.text} is not modelled`), option.text, option.negated);
  const read = readersOf(extension).get(option.name);
  if (!read) return undefined;
  try {
    const test = read(option.value, all, context);
    if (test) return toMatch(test, option.text, option.negated);
    return option.negated ? toMatch({kind: 'all', of: []}, option.text, true) : undefined;
  } catch (error) {
    return toMatch(hidden(false, reasonOf(error)), option.text, option.negated);
  }
}

function compileMatches(clause: string, options: Option[], context: ReadContext): (Match | undefined)[] {
  const all = byName(options);
  const [head, ...rest] = options;
  if (head?.name !== 'm') return options.map(option => compileOption(option, all, context));
  const extension = MATCH_BY_NAME.get(head.value);
  if (!extension) return [toMatch(hidden(false, `the match ${head.value} is not modelled`), clause)];
  return [extension.whole?.(all, clause), ...rest.map(option => compileOption(option, all, context, extension))];
}

function compileTarget(name: string, options: Option[]): Action[] {
  const extension = TARGET_BY_NAME.get(name);
  if (!extension) return [unknownAction(`the target ${name} is not modelled`)];
  try {
    return extension.compile(byName(options), name);
  } catch (error) {
    return [unknownAction(`what ${name} does here is not known: ${reasonOf(error)}`)];
  }
}

function compileClause(clause: string, context: ReadContext): Step[] {
  const options = readOptions(clause);
  const matchSteps = (some: Option[]): Step[] =>
    compileMatches(clause, some, context)
      .filter(match => match !== undefined)
      .map(match => ({match}));
  if (options[0]?.name !== 'j') return matchSteps(options);
  // Whoever types a rule may put the options of a match behind the target.
  const ofMatches = options.filter(option => MATCH_OPTION.test(option.name));
  const [{value: name}, ...rest] = options.filter(option => !ofMatches.includes(option));
  const isJump = rest.length === 0 && ofMatches.length > 0 && !TARGET_BY_NAME.has(name);
  const actions: Action[] = isJump ? [{kind: 'jump', chain: name}] : compileTarget(name, rest);
  return matchSteps(ofMatches).concat(actions.map(action => ({action})));
}

/** Compiles the options of a rule, which begin at `from`. Most clauses recur in thousands of rules, and are shared. */
export function ruleCompiler(context: ReadContext, hasChain: HasChain): (text: string, from: number) => CompiledRule {
  const remembered = new Map<string, Step[]>();
  let lastComment = {clause: '', said: ''};
  const stepsOf = (clause: string): Step[] => {
    const letter = clause[1];
    if (letter === 'j' || letter === 'g') {
      const chain = clause.slice(3).trim();
      const verdict = PUNCTUATED.exec(clause)?.[1];
      if (verdict && !hasChain(chain)) return stepsOf(verdict);
      // In a whole table, a name in capitals that is no chain is a target from outside the kernel's tree.
      const mayBeChain = /[^A-Z\d]/.test(chain) || hasChain(chain) !== false;
      if (!chain.includes(' ') && mayBeChain && !TARGET_BY_NAME.has(chain)) {
        return [{action: {kind: letter === 'j' ? 'jump' : 'goto', chain}}];
      }
    }
    // A single address seldom recurs.
    if (clause.endsWith('/32') || clause.startsWith('-j DNAT')) return compileClause(clause, context);
    let steps = remembered.get(clause);
    if (!steps) {
      steps = compileClause(clause, context);
      if (remembered.size === MOST_REMEMBERED) remembered.clear();
      remembered.set(clause, steps);
    }
    return steps;
  };

  return (text, from) => {
    const steps: Step[] = [];
    let target: Step[] | undefined;
    let comment: string | undefined;
    let packets: number | undefined;
    for (const clause of splitClauses(text, from)) {
      if (clause.startsWith('-c ')) packets = Number.parseInt(clause.slice(3), 10);
      else if (clause.startsWith('-j ') || clause.startsWith('-g ')) target = stepsOf(clause);
      else {
        const isComment = clause.startsWith(COMMENT);
        if (isComment) {
          if (clause !== lastComment.clause) lastComment = {clause, said: unquote(clause.slice(COMMENT.length))};
          const {said} = lastComment;
          comment = comment === undefined ? said : `${comment}; ${said}`;
        }
        if (!isComment || clause.includes(' --', COMMENT.length)) for (const step of stepsOf(clause)) steps.push(step);
      }
    }
    for (const step of target ?? []) steps.push(step);
    return {steps: certainFirst(steps), comment, packets};
  };
}
