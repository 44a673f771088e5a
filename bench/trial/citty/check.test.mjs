// What the citty tasks ask for, judged through the package's exports.
import { readFileSync } from "node:fs";
import { afterEach, expect, test, vi } from "vitest";

const citty = await import(`${process.env.REPO}/src/index.ts`);
const readme = readFileSync(`${process.env.REPO}/README.md`, "utf8");
const run = (command, ...rawArgs) => citty.runCommand(command, { rawArgs });

afterEach(() => vi.restoreAllMocks());

/** What runMain does with a command line: "usage", "ran", or what it printed. */
async function outcome(args, rawArgs, subCommands) {
  const events = [];
  vi.spyOn(process, "exit").mockImplementation(() => {});
  vi.spyOn(console, "log").mockImplementation((text) => events.push(text));
  const command = { meta: { version: "1.2.3" }, args, subCommands, run: () => events.push("ran") };
  const showUsage = async (shown) => events.push(shown.meta.name ?? "usage");
  await citty.runMain(command, { rawArgs, showUsage });
  return events[0];
}

test("1: a command's own flags beat the built-in ones", async () => {
  const taken = { host: { type: "string", alias: "h" }, loud: { type: "boolean", alias: ["v"] } };
  const own = { help: { type: "boolean" }, version: { type: "boolean" } };
  expect(await outcome({}, ["-h"])).toBe("usage");
  expect(await outcome({}, ["-v"])).toBe("1.2.3");
  expect(await outcome(taken, ["-h", "x"])).toBe("ran");
  expect(await outcome(taken, ["-v"])).toBe("ran");
  expect(await outcome(taken, ["--help"])).toBe("usage");
  expect(await outcome(taken, ["--version"])).toBe("1.2.3");
  for (const flag of ["--help", "-h", "--version", "-v"]) {
    expect(await outcome(own, [flag])).toBe("ran");
  }
});

test("2: another spelling beats the default", () => {
  const args = { fooBar: { type: "string", default: "two" } };
  expect(citty.parseArgs(["--foo-bar", "one"], args).fooBar).toBe("one");
  expect(citty.parseArgs(["--fooBar", "one"], args).fooBar).toBe("one");
  expect(citty.parseArgs([], args).fooBar).toBe("two");
});

test("3: an option's value is no sub command", async () => {
  const args = {
    name: { type: "string", alias: "n" },
    env: { type: "enum", options: ["prod"] },
    loud: { type: "boolean" },
  };
  for (const line of ["--name Ada", "--name=Ada", "-n Ada", "--env prod", "--loud"]) {
    const words = [...line.split(" "), "build"];
    const subCommands = { build: { meta: { name: "build's usage" }, run: vi.fn() } };
    await run({ args, subCommands }, ...words);
    expect(subCommands.build.run).toHaveBeenCalledOnce();
    expect(await outcome(args, [...words, "--help"], subCommands)).toBe("build's usage");
  }
});

test("4: sub commands have aliases", async () => {
  const ran = [];
  const install = { meta: { alias: ["i", "add"] }, run: () => ran.push("install") };
  const subCommands = {
    install,
    remove: async () => ({ meta: { alias: "rm" }, run: () => ran.push("remove") }),
    add: { run: () => ran.push("add") },
  };
  for (const name of ["i", "rm", "add"]) await run({ subCommands }, name);
  expect(ran).toEqual(["install", "remove", "add"]);
  await expect(run({ subCommands }, "r")).rejects.toThrow("Unknown command");
  expect(await citty.renderUsage({ subCommands: { install } })).toContain("install, i, add");
  expect(readme).toMatch(/alias/i);
});

test("5: plugins wrap the command", async () => {
  const events = [];
  const hooks = (name) => ({
    setup: async ({ rawArgs }) => events.push(`+${name}${rawArgs}`),
    cleanup: async () => events.push(`-${name}`),
  });
  const first = citty.defineCittyPlugin({ name: "a", ...hooks("a") });
  const plugins = [first, { name: "bare" }, async () => ({ name: "b", ...hooks("b") })];
  const command = { plugins, ...hooks("own") };
  const fail = () => Promise.reject(new Error("boom"));
  expect((await run({ ...command, run: () => 7 }, "x")).result).toBe(7);
  expect(events.splice(0)).toEqual(["+ax", "+bx", "+ownx", "-own", "-b", "-a"]);
  for (const hook of ["run", "setup"]) {
    await expect(run({ ...command, [hook]: fail })).rejects.toThrow("boom");
    expect(events.splice(0).slice(-2)).toEqual(["-b", "-a"]);
  }
  expect(readme).toContain("defineCittyPlugin");
});

test("6: values have their declared types", () => {
  const args = { force: { type: "boolean", default: true }, name: { type: "string" } };
  expect(citty.parseArgs(["--force=false"], args).force).toBe(false);
  expect(citty.parseArgs(["--force=true"], args).force).toBe(true);
  expect(citty.parseArgs(["--name"], args).name).toBe("");
  expect(citty.parseArgs(["--name=false"], args).name).toBe("false");
});

test("7: a default sub command", async () => {
  const ran = [];
  const subCommands = {
    dev: { meta: { alias: "d" }, run: ({ rawArgs }) => ran.push(`dev${rawArgs}`) },
    build: { run: () => ran.push("build") },
  };
  await run({ subCommands, default: "dev" }, "--open");
  await run({ subCommands, default: async () => "d" });
  await run({ subCommands, default: "dev" }, "build");
  expect(ran).toEqual(["dev--open", "dev", "build"]);
  const code = (command) => run({ subCommands, ...command }).catch((error) => error.code);
  expect(await code({ default: "dev", run() {} })).toBe("E_DEFAULT_CONFLICT");
  expect(await code({ default: "none" })).toBe("E_UNKNOWN_COMMAND");
  expect(await code({})).toBe("E_NO_COMMAND");
});
