// Starts the server given with the npm SDK and prints its tools' names; then makes one call per line of input.
const { createInterface } = require('node:readline')
const { Client } = require('@modelcontextprotocol/sdk/client/index.js')
const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js')
const { ListRootsRequestSchema } = require('@modelcontextprotocol/sdk/types.js')

async function relay(command, ...args) {
  const client = new Client({ name: 'relay', version: '0' }, { capabilities: { roots: { listChanged: true } } })
  let uris = []
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: uris.map((uri) => ({ uri })) }))
  await client.connect(new StdioClientTransport({ command, args, env: process.env }))
  console.log(JSON.stringify((await client.listTools()).tools.map((tool) => tool.name)))
  for await (const line of createInterface({ input: process.stdin })) {
    const { seconds = 60, roots, ...rest } = JSON.parse(line)
    if (roots) {
      uris = roots
      await client.sendRootsListChanged()
    }
    const call = client.callTool({ name: 'hledit', arguments: rest }, undefined, { timeout: seconds * 1000 })
    console.log(JSON.stringify(await call.catch((error) => (error.code === -32001 ? { timedOut: true } : error))))
  }
  await client.close()
}

relay(...process.argv.slice(2))
