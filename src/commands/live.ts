import {type Command, Option} from 'commander';
import {interfaceOption, maxSizeOption, parseDuration, snapLengthOption} from './capture-options.ts';

export function defineLive(program: Command): void {
  program
    .command('live')
    .summary('capture on this node and explain connections as they happen')
    .argument('[filter...]', 'which connections to show, as for explain --filter')
    .addOption(interfaceOption())
    .option('--bpf <filter>', 'a plain tcpdump filter, applied in the kernel')
    .option('--json', 'one connection per line')
    .option('--plain', 'print timelines even on a terminal')
    .option('-d, --duration <time>', 'stop after this long (default: at Ctrl-C)', parseDuration)
    .option('--objects <file>', "kubectl's output, where kubectl cannot be asked")
    .option('--save <path>', 'keep frames and state in a new folder or .tar.gz')
    .addOption(maxSizeOption('of frames to save'))
    .addOption(snapLengthOption())
    .addOption(new Option('--capture <way>', 'how to capture').choices(['tcpdump', 'cap']))
    .addHelpText('after', '\nExample:\n  sudo hopline live 10.96.0.10')
    .action(async (filter, options) => (await import('./live-action.ts')).live(filter, options));
}
