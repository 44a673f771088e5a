// Reads file paths from stdin and prints "path<TAB>name<TAB>line<TAB>end" for each definition that
// the TypeScript compiler's parser sees. Needs typescript 5.x on NODE_PATH.
const fs = require("fs");
const ts = require("typescript");

const DECLARATIONS = [
  ts.isFunctionDeclaration, ts.isClassDeclaration, ts.isInterfaceDeclaration,
  ts.isTypeAliasDeclaration, ts.isEnumDeclaration, ts.isModuleDeclaration, ts.isMethodDeclaration,
  ts.isMethodSignature, ts.isAccessor,
];

// Which calls define something is a convention, not syntax: these follow docs/outlines.md.
const TEST = /^(Deno\.|t\.(?=test))?[fx]?(describe|it|test|suite|context|specify|bench)\b/;
const ROUTE = /^(app|router)\.(get|post|put|patch|delete|all)$/;
const HOOK = /^(test\.)?(before|after)(Each|All)?$/;
const WRAPPER = /^(\w+\.)?(useCallback|memo|forwardRef|observer|debounce|throttle|memoize)$/;
const GIVES_DATA =
  /\.(map|flatMap|filter|find\w*|reduce\w*|some|every|sort|from|then|catch)$|^set(Timeout|Interval|Immediate)$/;

const isCode = (value) =>
  value &&
  (ts.isArrowFunction(value) || ts.isFunctionExpression(value) || ts.isClassExpression(value));

// Whether `value` is a call that is handed a function, as in `memo(forwardRef(() => {}))`.
function wrapsCode(value) {
  if (!value || !ts.isCallExpression(value)) return false;
  const argument = value.arguments.find((each) => !ts.isStringLiteralLike(each));
  return isCode(argument) || wrapsCode(argument);
}

// Whether a name that is given `value` is a definition.
function defines(value, isOutsideFunctions) {
  if (!wrapsCode(value)) return isCode(value);
  const callee = value.expression.getText();
  return isOutsideFunctions ? !GIVES_DATA.test(callee) : WRAPPER.test(callee);
}

const isTopLevel = (statement) =>
  ts.isSourceFile(statement.parent) || ts.isModuleBlock(statement.parent);

// The node that names a definition, or a falsy value if `node` defines nothing.
function nameOf(node) {
  const child = (kind) =>
    (node.modifiers || []).concat(node.getChildren()).find((each) => each.kind === kind);
  if (DECLARATIONS.some((is) => is(node))) return node.name || child(ts.SyntaxKind.DefaultKeyword);
  if (ts.isConstructorDeclaration(node)) return child(ts.SyntaxKind.ConstructorKeyword);
  if (ts.isReturnStatement(node)) return isCode(node.expression) && node.expression.name;
  if (ts.isExportAssignment(node)) {
    return defines(node.expression, true) && child(ts.SyntaxKind.DefaultKeyword);
  }
  if (ts.isVariableDeclaration(node)) {
    const isNamed = ts.isIdentifier(node.name);
    return isNamed && defines(node.initializer, isTopLevel(node.parent.parent)) && node.name;
  }
  if (ts.isPropertyDeclaration(node)) return defines(node.initializer, true) && node.name;
  if (ts.isPropertyAssignment(node)) {
    const value = node.initializer;
    return isCode(value) && value.body && ts.isBlock(value.body) && node.name;
  }
  if (ts.isExpressionStatement(node) && ts.isBinaryExpression(node.expression)) {
    const { left, operatorToken, right } = node.expression;
    if (operatorToken.kind !== ts.SyntaxKind.EqualsToken) return undefined;
    if (!defines(right, isTopLevel(node))) return undefined;
    if (left.getText() === "module.exports" && right.name) return right.name;
    return ts.isIdentifier(left) ? left : left.name;
  }
}

// The name of a test, a hook or a route, or a falsy value if `node` is none.
function titleOf(node) {
  if (!ts.isExpressionStatement(node)) return undefined;
  const call = ts.isAwaitExpression(node.expression) ? node.expression.expression : node.expression;
  if (!ts.isCallExpression(call) || !call.arguments.some(isCode)) return undefined;
  const callee = call.expression.getText();
  if (HOOK.test(callee)) return callee;
  if (isCode(call.arguments[0]) || !(TEST.test(callee) || ROUTE.test(callee))) return undefined;
  return call.arguments[0].getText().slice(0, 200).replace(/^["'`]+|["'`]+$/g, "");
}

function main() {
  for (const path of fs.readFileSync(0, "utf8").split("\n").filter(Boolean)) {
    const source = fs.readFileSync(path, "utf8");
    const file = ts.createSourceFile(path, source, ts.ScriptTarget.Latest, true);
    const line = (offset) => file.getLineAndCharacterOfPosition(offset).line + 1;
    const report = (text, start, end) =>
      console.log([path, text.replace(/\s+/g, " "), line(start), line(end)].join("\t"));
    const visit = (node) => {
      const title = titleOf(node);
      const name = nameOf(node);
      if (title) report(title, node.getStart(), node.end);
      else if (name) report(name.text ?? name.getText(), name.getStart(), node.end);
      ts.forEachChild(node, visit);
    };
    visit(file);
  }
}

module.exports = { nameOf, titleOf, isCode };
if (require.main === module) main();
