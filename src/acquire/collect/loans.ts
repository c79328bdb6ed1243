import {existsSync} from 'node:fs';
import {join} from 'node:path';
import {counted} from '../../base/words.ts';
import type {Failure} from '../../input/manifest.ts';
import {AGENTS, type Agent, hasDeviceOf} from '../state/agents.ts';
import {type Borrowed, borrow, readAgent} from '../state/borrow.ts';
import {toolOf} from '../state/command.ts';
import {FAMILIES} from '../state/families.ts';
import type {PodLenders} from './pod-lenders.ts';
import type {Store} from './store.ts';

/** A node of kubectl's cluster. */
export type Borrower = {
  /** Of its folder. */
  readonly name: string;
  readonly kubeName: string;
  /** The output of `ip addr`. */
  readonly addresses: string;
  /** What else to try for a tool that no pod has. */
  readonly cure?: string;
};

/** Adds to a collection what a node's own script could not read, and its pods can. Each method resolves to the failures that stay. */
export class Loans {
  private readonly askedCentrally = new Set<Agent>();

  constructor(
    private readonly pods: PodLenders,
    private readonly store: Store,
    private readonly say: (message: string) => void,
  ) {}

  async mend({name, kubeName, cure}: Borrower, failures: readonly Failure[]): Promise<readonly Failure[]> {
    return this.keep(name, await borrow(this.pods.on(kubeName), FAMILIES, failures, cure));
  }

  /** Those of which the node's folder holds nothing. */
  async readAgents(node: Borrower, failures: readonly Failure[]): Promise<readonly Failure[]> {
    const {name, kubeName, addresses, cure} = node;
    const isSaved = ({file}: {file: string}): boolean => existsSync(join(this.store.folder, name, file));
    let left = failures;
    for (const agent of AGENTS.filter(each => hasDeviceOf(each, addresses) && !each.commands.some(isSaved))) {
      const own = await readAgent(this.pods.on(kubeName), agent, cure);
      if (!own) left = [...left, ...(await this.readCentrally(agent))];
      else {
        const others = left.filter(({command}) => command !== toolOf(agent.probe));
        left = [...others, ...this.keep(name, own).map(failure => ({...failure, node: name}))];
      }
    }
    return left;
  }

  /** Once, beside the nodes' folders. */
  private async readCentrally(agent: Agent): Promise<readonly Failure[]> {
    if (!agent.central || this.askedCentrally.has(agent)) return [];
    this.askedCentrally.add(agent);
    const shared = await readAgent(this.pods.labelled(agent.central), agent);
    return shared ? this.keep('', shared) : [];
  }

  private keep(folder: string, {dumps, from, failures}: Borrowed): readonly Failure[] {
    for (const {file, text} of dumps) this.store.write(join(folder, file), text);
    const others = dumps.length > 1 ? ` and ${counted(dumps.length - 1, 'other file')}` : '';
    if (dumps.length > 0) this.say(`read ${join(folder, dumps[0].file)}${others} in ${from.join(' and ')}`);
    return failures;
  }
}
