import type {Family} from '../../base/address.ts';
import type {Table, ValueSet} from '../../model/rule.ts';
import type {LazySet} from '../../model/value-set.ts';
import type {ReadContext} from '../rules/source.ts';
import {compileSet, type DataReader, readAsText, readVerdict, type Scope} from './draft.ts';
import type {DumpedSet} from './dump.ts';

const scopes = new WeakMap<Table['sets'], TableScope>();

/** Undefined for a table that nft did not print. */
export const scopeOf = ({sets}: Table): TableScope | undefined => scopes.get(sets);

/** The named sets of one table. */
export class TableScope implements Scope {
  readonly sets = new Map<string, ValueSet>();
  /** Each set's text, and all that was compiled from it. */
  private readonly declared = new Map<string, {source: DumpedSet; readings: LazySet<unknown>[]}>();

  constructor(
    readonly families: readonly Family[],
    private readonly context: ReadContext,
    readonly isDormant = false,
  ) {
    scopes.set(this.sets, this);
  }

  declare(source: DumpedSet): void {
    const set = compileSet<unknown>(source, isVerdictMap(source) ? readVerdict : readAsText, this.context);
    this.declared.set(source.name, {source, readings: [set]});
    this.sets.set(source.name, set);
  }

  remove(name: string): void {
    this.declared.delete(name);
    this.sets.delete(name);
  }

  sourceOf(name: string): DumpedSet | undefined {
    return this.declared.get(name)?.source;
  }

  /** The rules that were compiled already see the new members too. */
  refill(source: DumpedSet, members: DumpedSet['members']): void {
    Object.assign(source, {members});
    for (const set of this.declared.get(source.name)?.readings ?? []) set.forget();
  }

  setNamed<Data>(name: string, readData?: DataReader<Data>): ValueSet<Data> | undefined {
    const declared = this.declared.get(name);
    if (!declared || !readData) return this.sets.get(name) as ValueSet<Data> | undefined;
    const set = compileSet(declared.source, readData, this.context);
    declared.readings.push(set);
    return set;
  }
}

export const isVerdictMap = ({type}: Pick<DumpedSet, 'type'>): boolean => type.endsWith(': verdict');
