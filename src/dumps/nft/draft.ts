import type {Family} from '../../base/address.ts';
import type {Place} from '../../base/place.ts';
import type {Action, Match, SetEntry, Test, ValueSet} from '../../model/rule.ts';
import {LazySet} from '../../model/value-set.ts';
import {type Step, toMatch} from '../rules/steps.ts';
import {IPV4, IPV6, type Selector} from './selectors.ts';
import {type DataReader, readElements} from './sets.ts';
import type {Tokens} from './tokens.ts';

/** What a rule knows of its table. */
export type Scope = {
  readonly families: readonly Family[];
  /** Undefined if the dump lacks it. Without a reader, as the table lists it. */
  setNamed<Data>(name: string, readData?: DataReader<Data>): ValueSet<Data> | undefined;
};

/** A rule in the making. */
export class Draft {
  readonly steps: Step[] = [];
  comment: string | undefined;
  packets: number | undefined;

  constructor(
    readonly tokens: Tokens,
    readonly scope: Scope,
    readonly place: Place,
    /** The name given to the chain that stands in braces after its `jump`. */
    readonly innerChain: string | undefined,
  ) {}

  /** Adds a test that nft implies, unless the table or the rule has made it already. */
  need(match: Match): void {
    if (match === (this.scope.families.length > 1 ? undefined : this.scope.families[0] === 4 ? IPV4 : IPV6)) return;
    if (!this.steps.some(step => 'match' in step && step.match.text === match.text)) this.steps.push({match});
  }

  needAll(key: readonly Selector[]): void {
    for (const selector of key) for (const match of selector.needs) this.need(match);
  }

  test(test: Test, text: string, negated = false): void {
    this.steps.push({match: toMatch(test, text, negated)});
  }

  act(action: Action): void {
    this.steps.push({action});
  }

  /** Reads `{ … }`. */
  entries<Data>(key: readonly Selector[], readData: DataReader<Data>): SetEntry<Data>[] {
    const types = key.map(selector => selector.type);
    return readElements(this.tokens.block(), types, readData, this.place);
  }

  anonymous<Data>(entries: SetEntry<Data>[]): ValueSet<Data> {
    return new LazySet('', 'anonymous', this.place, {entries, partial: false});
  }

  /** Reads `@name` or `{ … }`. A verdict map is shared; others are read anew for what the rule does with them. */
  map(key: readonly Selector[], readData: DataReader<Action>, isVerdictMap = false): Action {
    const operands = key.map(selector => selector.operand);
    if (this.tokens.peek()[0] !== '@') {
      return {kind: 'map', key: operands, name: '', map: this.anonymous(this.entries(key, readData))};
    }
    const name = this.tokens.next().slice(1);
    return {kind: 'map', key: operands, name, map: this.scope.setNamed(name, isVerdictMap ? undefined : readData)};
  }
}

/** Reads the statement that begins at the next token into the draft, or throws Unreadable. */
export type Statement = (draft: Draft) => void;
