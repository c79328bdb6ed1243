import {Collector} from '../acquire/collect/collect.ts';
import {type CollectRequest, plan, scriptFor} from '../acquire/collect/plan.ts';
import {Store} from '../acquire/collect/store.ts';
import {IS_PLUGIN} from '../base/command-name.ts';
import {UserError} from '../base/problem.ts';
import {counted} from '../base/words.ts';
import {BPF_WARNING} from './capture-options.ts';
import {explainPaths} from './explain.ts';
import {catchSignals} from './signals.ts';
import {say} from './terminal.ts';

export async function collect(given: CollectRequest): Promise<void> {
  const saysWhere = given.ssh || given.kube || given.local || given.script;
  const options: CollectRequest = saysWhere ? given : {...given, kube: true};
  if (!saysWhere && !IS_PLUGIN) {
    throw new UserError(
      'say where to collect: --local, --ssh HOST..., --kube, or --script for one to run on a node yourself',
    );
  }
  if (options.local && process.getuid?.() !== 0) throw new UserError('--local needs root: run it with sudo');
  if (options.bpf) say(`${BPF_WARNING}; --service and --pod keep them`);
  if (options.script) return void process.stdout.write(await scriptFor(options));

  const chosen = await plan(options);
  const time = new Date().toISOString().replace(/[-:]|\..*/g, '');
  const store = new Store(options.output ?? `hopline-${time.replace('T', '-')}`);
  const pods = options.kube ? `, with pods of ${options.image}` : '';
  say(`connecting to ${counted(chosen.transports.length, 'node')}${pods}`);
  const collector = new Collector(options, chosen, store, say);
  let hasHungUp = false;
  const release = catchSignals(signal => {
    hasHungUp ||= signal === 'SIGHUP';
    collector.interrupt(signal);
  });
  try {
    await collector.run().catch(error => {
      // Without its manifest, half a collection would pass for a whole one.
      store.discard();
      throw error;
    });
    await store.finish();
  } finally {
    release();
  }
  say(`saved ${store.path}`);
  if (hasHungUp) return;
  // The nodes' filter lets through more than was asked for.
  const {service = [], pod = []} = options;
  const terms = [...service.map(name => `service ${name}`), ...pod.map(name => `pod ${name}`)];
  // What a pod says to itself has none of its addresses.
  if (terms.length > 0) terms.push(...collector.namedNodes().map(name => `node ${name}`));
  await explainPaths([store.path], {filter: terms.join(' or ')}, collector.hasRunFailed ? '--run failed' : undefined);
}
