import {text} from 'node:stream/consumers';
import {ending, tethered} from '../child.ts';
import {captureError, now, type StartSource} from './source.ts';
import {TcpdumpProcess} from './tcpdump-process.ts';

/** Cooked v2 names each frame's interface and direction, so one process follows them all. It came with tcpdump 4.99. */
async function anyNamesInterfaces(): Promise<boolean> {
  const child = tethered('tcpdump', '-i', 'any', '-L');
  const [{ok, complaint}, listed] = await Promise.all([ending(child), text(child.stdout)]);
  if (!ok) throw captureError(complaint);
  return `${listed}${complaint}`.includes('LINUX_SLL2');
}

export const startTcpdump: StartSource = async setup => {
  const {links, fail} = setup;
  const single = !setup.interface && (await anyNamesInterfaces());
  const running = new Map<string, TcpdumpProcess>();
  let stopping = false;

  const wanted = (): string[] => (single ? ['any'] : links.chosen(setup.interface).map(({name}) => name));

  function follow(): void {
    for (const name of wanted().filter(name => !running.has(name))) {
      const process = new TcpdumpProcess(name, setup);
      running.set(name, process);
      void process.listening.then(() => setup.missed(name, now(), 0));
      void process.ended.then(complaint => {
        running.delete(name);
        if (stopping || /disappeared|went down|No such device|not up/.test(complaint)) return;
        // To go on without it would make its interface's packets look lost.
        fail(captureError(complaint));
      });
    }
  }

  follow();
  await Promise.all([...running.values()].map(process => process.listening));
  links.on('change', follow);

  return {
    get completeUntil() {
      return Math.min(now(), ...[...running.values()].map(process => process.completeUntil));
    },
    async stop() {
      stopping = true;
      links.off('change', follow);
      for (const process of running.values()) process.stop();
      await Promise.all([...running.values()].map(process => process.ended));
    },
  };
};
