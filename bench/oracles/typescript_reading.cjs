// Answers each {"name", "text"} line on stdin with one line of JSON: what the TypeScript compiler's
// parser sees in that text, or null if it doesn't parse. bench/edit_parsers.py describes the fields.
// Needs typescript 5.x on NODE_PATH.
const crypto = require("crypto");
const readline = require("readline");
const ts = require("typescript");
const { nameOf, titleOf, isCode } = require("./typescript.cjs");

const isTemplate = (node) => ts.isTemplateExpression(node) || ts.isTemplateLiteralTypeNode(node);
const isString = (node) =>
  ts.isStringLiteral(node) || ts.isTemplateLiteralToken(node) || ts.isRegularExpressionLiteral(node);

// The statement or member that holds a definition's whole text.
function wholeOf(node) {
  const isAlone = ts.isVariableDeclaration(node) && node.parent.declarations?.length === 1;
  return isAlone ? node.parent.parent : node;
}

// Definitions of one family can stand side by side. One with no family is never edited.
function familyOf(node, isDefinition) {
  const whole = wholeOf(node);
  if (ts.isClassLike(whole.parent)) return "class member";
  if (ts.isVariableStatement(whole) && ts.isSourceFile(whole.parent)) return "statement";
  if (!isDefinition || ts.isVariableDeclaration(whole) || ts.isReturnStatement(whole)) return "";
  if (ts.isObjectLiteralExpression(whole.parent)) return "object member";
  if (ts.isInterfaceDeclaration(whole.parent)) return "interface member";
  return whole.parent.statements ? "statement" : "";
}

// The statements or members between a definition's braces.
function bodyOf(node) {
  if (node.members) return node.members;
  if (ts.isExpressionStatement(node) && ts.isCallExpression(node.expression)) {
    return node.expression.arguments.find(isCode)?.body?.statements;
  }
  return (isCode(node.initializer) ? node.initializer : node).body?.statements;
}

function read(name, text) {
  const file = ts.createSourceFile(name, text, ts.ScriptTarget.Latest, true);
  if (file.parseDiagnostics.length) return null;
  const reading = { places: [], blocks: [], fixed: [], comments: [], strings: [], names: [] };
  const kinds = [];
  const line = (offset) => file.getLineAndCharacterOfPosition(offset).line + 1;
  const opensLine = (offset) => !text.slice(text.lastIndexOf("\n", offset - 1) + 1, offset).trim();
  const restOfLine = (offset) => text.slice(offset, text.indexOf("\n", offset));
  const closesLine = (offset) => /^[,;]?\s*(\/\/.*)?$/.test(restOfLine(offset));
  const hasOwnLines = (node) => opensLine(node.getStart()) && closesLine(node.end);
  const linesFrom = (first, last) => Array.from({ length: last - first + 1 }, (_, at) => first + at);

  function addPlace(node, path, label, isDefinition) {
    const whole = wholeOf(node);
    const start = line(whole.getStart());
    const isPlain = line(label.getStart()) === start || ts.getDecorators(whole)?.length;
    const body = bodyOf(node);
    const hasBody = body?.length && body.every(hasOwnLines);
    reading.places.push({
      path,
      family: isPlain && hasOwnLines(whole) ? familyOf(node, isDefinition) : "",
      group: `${whole.parent.kind}@${whole.parent.pos}`,
      start,
      line: line(label.getStart()),
      end: line(whole.end),
      body: hasBody ? [line(body[0].getStart()), line(body.at(-1).end)] : null,
    });
    for (const comment of ts.getLeadingCommentRanges(text, whole.pos) ?? []) {
      if (!opensLine(comment.pos) || restOfLine(comment.end).trim()) continue;
      reading.comments.push(...linesFrom(line(comment.pos), line(comment.end)));
    }
  }

  // Returns the path of the places inside `node`.
  function notePlace(node, path) {
    const title = titleOf(node);
    const defined = title ? node : nameOf(node);
    const isNamed = ts.isVariableDeclaration(node) || ts.isPropertyDeclaration(node);
    const label = defined || (isNamed && ts.isIdentifier(node.name) && node.name);
    if (!label) return path;
    const inner = [...path, title || (label.text ?? label.getText())];
    addPlace(node, inner, label, Boolean(defined));
    return defined ? inner : path;
  }

  function visit(node, path) {
    kinds.push(node.kind);
    if (ts.isIdentifier(node) || ts.isPrivateIdentifier(node)) reading.names.push(node.text);
    if (isString(node)) reading.strings.push(node.text);
    if (ts.isJsxText(node) && node.text.trim()) {
      reading.strings.push(node.text.replace(/\s*\n\s*/g, " "));
    }
    if (ts.isStringLiteralLike(node) || isTemplate(node)) {
      reading.fixed.push(...linesFrom(line(node.getStart()) + 1, line(node.end)));
    }
    if (ts.isBlock(node) && node.statements.length && node.statements.every(hasOwnLines)) {
      reading.blocks.push(node.statements.map((each) => [line(each.getStart()), line(each.end)]));
    }
    const inner = notePlace(node, path);
    ts.forEachChild(node, (child) => void visit(child, inner));
    kinds.push(")");
  }

  visit(file, []);
  return { ...reading, shape: crypto.createHash("sha1").update(kinds.join()).digest("hex") };
}

readline.createInterface({ input: process.stdin }).on("line", (request) => {
  const { name, text } = JSON.parse(request);
  console.log(JSON.stringify(read(name, text)));
});
