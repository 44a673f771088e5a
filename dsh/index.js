// The DSH plugin. It offers SKILL.md as a skill, tells each shell call what the model still has in its context, and
// registers the server's split tools as DSH's own.
//
// - A tool call starts `mcp_stdio.py --dsh` through DSH's shell service, so DSH's sandbox holds. The command is always
//   the same text: the model's arguments travel on standard input.
// - DSH's services change between versions. Each part is tried on its own, and one that fails leaves the rest working.
// - Import only node: modules. From a linked plugin, an import of DSH's own packages stops DSH from booting.
import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const name = 'fstate'
export const inject = ['skills']

const root = dirname(dirname(fileURLToPath(import.meta.url)))
const SERVER = [join(root, 'mcp_stdio.py'), '--tools', 'split', '--dsh']
const MAX_ANSWER_BYTES = 8 * 1024 * 1024 // a reply as escaped JSON, and a row for each file that a sweep changed
const DENIED = /^ERROR: io: .*(Permission denied|Read-only file system|not permitted|Access is denied)/m
const GUIDANCE =
  'For source code and other text files, prefer fstate_show to read, fstate_grep to grep, and fstate_patch to edit ' +
  'and write. One fstate_show gives many definitions by name, and one fstate_patch changes many files, with renames ' +
  'and moves. fstate_changes gives all your patches as one diff. They need no read first, and no skill. Each ' +
  'call and each line read is paid for again on every later turn: make the calls you can foresee at once, and ask ' +
  'for a function or a short range, not a whole file.'

export function apply(ctx) {
  const attempt = (loss, action) => {
    try {
      action()
    } catch (error) {
      ctx.logger?.warn?.(`fstate ${loss}: ${error}`)
    }
  }
  const using = (parent, services, loss, action) =>
    attempt(loss, () => parent.inject(services, (scope) => attempt(loss, () => action(scope))))

  attempt('offers no skill', () => ctx.skills.registerProvider(() => provider))
  using(ctx, ['shellEnv'], 'will not learn of compaction', registerVariables)
  using(ctx, ['tools', 'shell', 'shellEnv'], 'offers no tools', (scope) => {
    registerTools(scope)
    using(scope, ['systemPrompt'], 'is not in the system prompt', registerGuidance)
  })
}

// The skill

async function loadSkill() {
  const text = await readFile(join(root, 'SKILL.md'), 'utf8')
  const [, header, content] = text.match(/^---\r?\n(.*?)\n---\s*(.*)$/s)
  const field = (key) => header.match(new RegExp(`^${key}: *(.*)$`, 'm'))[1]
  const skill = {
    name: field('name'),
    description: field('description'),
    provider: name,
    source: 'bundled',
    invocation: { modelInvocable: true, userInvocable: true },
    resourceBase: { kind: 'directory', path: root },
  }
  return { skill, content }
}

const provider = {
  name,
  list: async () => [{ ...(await loadSkill()).skill, rank: 600, locator: null }],
  get: () => loadSkill().then(({ skill, content }) => ({ ...skill, content })),
}

// What a shell call is told

const variables = {
  DSH_FSTATE_EPOCH: {
    description: 'Rises whenever this conversation is compacted or pruned.',
    read: (exec) => exec.agent.session.surface.replaceGeneration,
  },
  DSH_FSTATE_RELAYED: {
    description: '1 when the output goes to a program (Code Mode), not to the model.',
    read: (exec) => (exec.parent === undefined ? undefined : 1),
  },
  DSH_FSTATE_WORKSPACE: {
    description: 'The workspace, which holds the cache when the default folder cannot be written.',
    read: (exec) => exec.agent.session.header.cwd,
  },
}

function registerVariables({ shellEnv }) {
  const declared = Object.entries(variables).map(([key, { description }]) => [key, { description }])
  shellEnv.register({ name, variables: Object.fromEntries(declared), resolve })
}

function resolve(exec) {
  const values = {}
  for (const [key, { read }] of Object.entries(variables)) {
    try {
      const value = read(exec)
      if (typeof value === 'string' || typeof value === 'number') values[key] = String(value)
    } catch {
      // Another DSH may keep it elsewhere. fstate copes without it; a throw would fail every shell call.
    }
  }
  return values
}

// The tools

function registerTools(scope) {
  const { shell, shellEnv, tools } = scope
  const needed = [tools.register, shell.resolve, shell.execute ?? shell.run, shellEnv.collect]
  if (!needed.every((method) => typeof method === 'function')) throw new Error('this DSH lacks a method that they need')
  const { python, listed } = listTools()
  const command = shellCommand([python, ...SERVER])
  for (const tool of listed) {
    tools.register({
      name: tool.name,
      description: tool.description,
      parameters: tool.inputSchema,
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      isConcurrencySafe: () => tool.annotations.readOnlyHint,
      // As with DSH's bash tool, a failure is a reply that the model can act on.
      execute: (args, exec) => callTool(scope, command, tool, args, exec).catch((error) => `ERROR: ${error.message}`),
    })
  }
}

function registerGuidance({ systemPrompt }) {
  // After DSH's advice on its own file tools. Newer versions name their positions; older ones use 100 to 199.
  const order = (systemPrompt.getSectionOrder?.('TOOL_GREP') ?? 104) + 0.5
  systemPrompt.section({ name: 'tool:fstate', order, text: GUIDANCE })
}

/** The first Python that can run the server, as scripts/fstate looks for it, and the tools that the server lists. */
function listTools() {
  for (const python of [process.env.FSTATE_PYTHON, 'python3', 'python', 'py'].filter(Boolean)) {
    const options = { input: request('tools/list'), encoding: 'utf8', timeout: 20_000, windowsHide: true }
    const done = spawnSync(python, SERVER, options)
    if (done.status === 0 && done.stdout) return { python, listed: JSON.parse(done.stdout).result.tools }
  }
  throw new Error('it needs Python 3.8 or newer; install one, or set FSTATE_PYTHON to its path')
}

/** DSH's shell is PowerShell on Windows, and bash elsewhere. */
function shellCommand(words) {
  if (process.platform !== 'win32') return words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ')
  return ['&', ...words.map((word) => `'${word.replace(/['\u2018-\u201b]/g, '$&$&')}'`)].join(' ')
}

/** One MCP request that needs no handshake. It is ASCII, so no shell's code page can change it. */
function request(method, params) {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientInfo': { name: 'dsh-fstate' },
    'io.modelcontextprotocol/clientCapabilities': {},
  }
  const json = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params: { ...params, _meta } })
  return `${json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}\n`
}

async function callTool(scope, command, tool, args, exec) {
  const session = exec.agent?.session
  const policy = scope.get?.('sandboxPolicy')?.resolve(session ? { session } : {})
  if (scope.shell.sandboxMode !== undefined && !policy) throw new Error("DSH did not give this session's sandbox policy")
  const done = await runInShell(scope.shell, {
    command,
    stdin: request('tools/call', { name: tool.name, arguments: args }),
    workdir: session?.header?.cwd ?? policy?.workspaceRoot,
    dshEnv: scope.shellEnv.collect(exec),
    sandboxPolicy: policy,
    signal: exec.signal,
    stdoutMaxBytes: MAX_ANSWER_BYTES,
  })
  if (done.exitCode !== 0 || !done.stdout.text) {
    const cause = done.stderr.text.trim() || (done.timedOut ? 'it timed out' : 'it was stopped')
    throw new Error(`fstate gave no answer: ${cause}`)
  }
  const { result, error } = JSON.parse(done.stdout.text)
  if (error) throw new Error(error.message)
  await reportKnown(scope, result.structuredContent?.known ?? {}, exec)
  const { text } = result.content[0]
  const failedToWrite = result.isError && !tool.annotations.readOnlyHint
  return failedToWrite ? text + sandboxNote(policy, text) : text
}

async function runInShell(shell, wanted) {
  const spec = shell.resolve(wanted)
  // Newer versions have `execute`, which gives a handle, in place of `run`.
  return shell.execute ? (await shell.execute(spec)).result() : shell.run(spec)
}

/** The system's own error does not tell a model that the sandbox is the cause. */
function sandboxNote(policy, reply) {
  if (policy?.mode === 'read-only') {
    return "\n-- DSH's sandbox is read-only, so no patch can be written; ask the user to allow writes --"
  }
  if (policy?.mode === 'workspace-write' && DENIED.test(reply)) {
    return `\n-- DSH's sandbox is workspace-write, so a patch can't write outside ${policy.workspaceRoot} --`
  }
  return ''
}

/** Let DSH's own edit follow ours. `known` has the SHA-1 of each file that the call saved or showed whole. */
async function reportKnown(scope, known, exec) {
  for (const [path, sha] of Object.entries(known)) {
    try {
      const fs = scope.get('fs')
      const target = await fs.resolve(path)
      const info = await fs.stat(target, exec.signal)
      if (!info) {
        scope.emit('fs/observed', target, { kind: 'absent' }, exec)
      } else if (sha === createHash('sha1').update(await readFile(path)).digest('hex')) {
        // The version was taken before the bytes, so it is never newer than what the model knows.
        scope.emit('fs/observed', target, { kind: 'present', version: info.version }, exec)
      }
    } catch {
      // DSH's edit will then ask for DSH's read first, as it does without the plugin.
    }
  }
}
