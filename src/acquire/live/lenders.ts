import type {PodLenders} from '../collect/pod-lenders.ts';
import {AGENTS, type Agent, hasDeviceOf} from '../state/agents.ts';
import {type Borrowed, borrow, type Lender, NOT_INSTALLED, readAgent} from '../state/borrow.ts';
import type {Lent} from '../state/command.ts';
import {DAEMONS, FAMILIES} from '../state/families.ts';
import type {Dumps} from './read-state.ts';
import {runShell} from './shell.ts';

/** `node` is this host's name in kubectl's cluster. */
export type ClusterPods = {readonly pods: PodLenders; readonly node: string};

const HERE = '0';

const besideProcess = (name: string, pid: string): Lender => ({
  name,
  async run(command) {
    const {ok, isMissing, complaint, output} = await runShell({pid, command}, 'beside "$pid" $command');
    if (!ok) throw new Error(isMissing ? NOT_INSTALLED : complaint);
    return output;
  },
});

/** Adds the host's agents, and what its containers can print of that which it could not. */
export async function withBorrowed(host: Dumps, cluster?: ClusterPods): Promise<Dumps> {
  const {output} = await runShell({asked: DAEMONS}, 'list_daemons "$asked"');
  const running = output.split('\n').map(line => line.split(' '));
  const processesOf = ({daemons}: Lent) => running.filter(([name]) => daemons.includes(name));
  const containers = (tools: Lent): Lender[] =>
    processesOf(tools).flatMap(([name, pid]) => (pid === HERE ? [] : besideProcess(`the container of ${name}`, pid)));
  const pods = async (tools: Lent & Pick<Agent, 'central'>): Promise<Lender[]> => {
    const finders = cluster
      ? [cluster.pods.on(cluster.node), tools.central ? cluster.pods.labelled(tools.central) : []]
      : [];
    return (await Promise.all(finders.flat().map(find => find(tools).catch(() => [])))).flat();
  };

  const loans: Borrowed[] = [];
  for (const agent of AGENTS) {
    if (!hasDeviceOf(agent, host.dumps.get('ip-addr.txt') ?? '') && processesOf(agent).length === 0) continue;
    const find = async () => [...containers(agent), besideProcess('', HERE), ...(await pods(agent))];
    const loan = await readAgent(find, agent);
    if (loan) loans.push(loan);
  }
  loans.push(await borrow(async tools => [...containers(tools), ...(await pods(tools))], FAMILIES, host.failures));
  const lent = loans.flatMap(({dumps}) => dumps.map(({file, text}) => [file, text] as const));
  return {dumps: new Map([...host.dumps, ...lent]), failures: loans.flatMap(({failures}) => failures)};
}
