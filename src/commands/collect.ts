import {type Command, Option} from 'commander';
import {interfaceOption, maxSizeOption, parseDuration, snapLengthOption, wholeNumber} from './capture-options.ts';

export function defineCollect(program: Command): void {
  program
    .command('collect')
    .summary('capture and save state on several nodes at once')
    .usage('(--ssh HOST... | --kube [NODE...] | --script) [options]')
    .option('--ssh <host...>', 'through your ssh, as root or with sudo')
    .option('--kube [node...]', 'through your kubectl, with a short-lived pod per node')
    .addOption(
      new Option('--script', 'print a script to run on a node yourself').conflicts(['ssh', 'kube', 'run', 'output']),
    )
    .option('--service <name...>', "only this Service's traffic, and with --kube its nodes")
    .option('--pod <name...>', 'the same for a pod; both take NAME or NAMESPACE/NAME')
    .addOption(new Option('--bpf <filter>', 'a plain tcpdump filter instead').conflicts(['service', 'pod']))
    .addOption(interfaceOption())
    .option('--run <command>', 'run this here once all capture, and stop when it ends')
    .option('-d, --duration <time>', 'stop after this long (default: 30s)', parseDuration)
    .option('-o, --output <path>', 'a new folder or .tar.gz (default: hopline-TIME)')
    .addOption(maxSizeOption('of capture per node'))
    .addOption(snapLengthOption())
    .option('--image <name>', 'for the pods', 'nicolaka/netshoot:v0.13')
    .option('--namespace <name>', 'for the pods')
    .option('--context <name>', "kubectl's context")
    .option('--parallel <n>', 'nodes to set up at a time', wholeNumber(1, 256), 8)
    .addHelpText('after', "\nExample:\n  hopline collect --kube --service web --run 'kubectl exec shell -- curl web'")
    .action(async options => (await import('./collect-action.ts')).collect(options));
}
