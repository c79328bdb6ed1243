import type {Definition} from './definition.ts';

/** Which finding gives way to which, as their definitions declare. */
export class Precedence {
  /** Each before all that it supersedes. Where nothing is declared, by code. */
  readonly inOrder: readonly Definition[];
  private readonly beneath = new Map<string, Set<string>>();

  constructor(definitions: readonly Definition[]) {
    const direct = new Map(definitions.map(({code, supersedes = []}) => [code, supersedes]));
    for (const [code, first] of direct) {
      const all = new Set(first);
      for (const other of all) for (const further of direct.get(other) ?? []) all.add(further);
      this.beneath.set(code, all);
    }
    const reach = ({code}: Definition): number => this.beneath.get(code)?.size ?? 0;
    this.inOrder = definitions.toSorted((a, b) => reach(b) - reach(a) || (a.code < b.code ? -1 : 1));
  }

  supersedes(one: string, other: string): boolean {
    return this.beneath.get(one)?.has(other) ?? false;
  }
}
