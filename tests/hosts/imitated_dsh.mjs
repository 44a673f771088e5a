// Loads the plugin among the services named in the argument, spelled as in DSH 0.2, and prints what it did.
// "empty NAME" is a service that has none of its methods.
import { spawnSync } from 'node:child_process'
import { apply } from '../../dsh/index.js'

const found = { skills: [], sections: [], warnings: [] }
const tools = {}
const providers = []
let contributed = () => ({})

function execute({ command, stdin, workdir, dshEnv }) {
  const env = { ...process.env, ...dshEnv }
  const done = spawnSync('sh', ['-c', command], { input: stdin, cwd: workdir, env, encoding: 'utf8' })
  const outcome = { exitCode: done.status, stdout: { text: done.stdout }, stderr: { text: done.stderr } }
  return Promise.resolve({ result: async () => outcome })
}

const imitations = {
  tools: { register: (tool) => (tools[tool.name] = tool) },
  shell: { resolve: (request) => request, execute },
  shellEnv: { register: ({ resolve }) => (contributed = resolve), collect: (exec) => contributed(exec) },
  systemPrompt: { getSectionOrder: () => 1500, section: ({ order }) => found.sections.push(order) },
}
const ctx = {
  skills: { registerProvider: (factory) => providers.push(factory()) },
  logger: { warn: (text) => found.warnings.push(text) },
  get: (name) => ctx[name],
  inject: (names, run) => names.every((name) => name in ctx) && run(ctx),
}
for (const name of JSON.parse(process.argv[2])) ctx[name.replace('empty ', '')] = imitations[name] ?? {}

apply(ctx)
for (const provider of providers) found.skills.push((await provider.get()).name)
const exec = { agent: { session: { header: { cwd: process.cwd() } } } }
found.reply = await tools.fstate_grep?.execute({ pattern: 'RATE' }, exec)
console.log(JSON.stringify(found))
