"""Groups shell words into commands, pipelines and blocks. Broken syntax is passed over."""

from dataclasses import dataclass, field

from rlconsole.lint.shell_words import Token


@dataclass
class Branch:
    """A body, and the commands that decide whether it runs."""

    test: "Block"
    body: "Block"


@dataclass
class Node:
    """A simple command has only words. A function has its name, and a `for` its head, beside one branch."""

    kind: str
    words: list[Token] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)


@dataclass
class Pipeline:
    """Commands joined by pipes, and the `&&`, `||` or `&` after them."""

    nodes: list[Node]
    ending: str = ""


Block = list[Pipeline]


def parse(tokens: list[Token]) -> Block:
    return _Parser(tokens).block()


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self.rest = tokens[::-1]

    def sees(self, *texts: str) -> bool:
        return bool(self.rest) and not self.rest[-1].is_quoted and self.rest[-1].text in texts

    def accept(self, *texts: str) -> str:
        return self.rest.pop().text if self.sees(*texts) else ""

    def skip_lines(self) -> None:
        while self.accept("\n"):
            pass

    def words(self) -> list[Token]:
        words = []
        while self.rest and not self.rest[-1].is_operator:
            words.append(self.rest.pop())
        return words

    def through(self, *ends: str) -> list[Token]:
        words = []
        while self.rest and not self.accept(*ends):
            words.append(self.rest.pop())
        return words

    def block(self, *ends: str) -> Block:
        block = []
        while self.rest and not self.sees(*ends):
            if self.rest[-1].is_operator and not self.sees("("):
                self.rest.pop()
                continue
            nodes = [self.node()]
            while self.accept("|", "|&"):
                self.skip_lines()
                nodes.append(self.node())
            block.append(Pipeline(nodes, self.accept("&&", "||", "&")))
        return block

    def closed_by(self, end: str) -> Block:
        block = self.block(end)
        self.accept(end)
        return block

    def node(self) -> Node:
        if opener := self.accept("{", "("):
            node = Node("group" if opener == "{" else "subshell")
            node.branches.append(Branch([], self.closed_by("}" if opener == "{" else ")")))
        elif self.accept("if"):
            node = self.choice()
        elif kind := self.accept("while", "until"):
            node = Node(kind, [], [Branch(self.closed_by("do"), self.closed_by("done"))])
        elif self.sees("for", "select"):
            head = self.words()
            self.through("do")
            node = Node("for", head, [Branch([], self.closed_by("done"))])
        elif self.sees("case"):
            node = self.case()
        elif self.accept("function"):
            return self.function([self.rest.pop()] if self.rest else [])
        else:
            return self.simple()
        self.words()
        return node

    def simple(self) -> Node:
        words = [self.rest.pop()] if self.sees("!") else []
        words += self.through("]]") if self.sees("[[") else self.words()
        is_definition = len(words) == 1 and [token.text for token in self.rest[-2:]] == [")", "("]
        return self.function(words) if is_definition else Node("simple", words)

    def function(self, name: list[Token]) -> Node:
        if self.accept("("):
            self.accept(")")
        self.skip_lines()
        return Node("function", name, [Branch([], [Pipeline([self.node()])])])

    def choice(self) -> Node:
        node = Node("if")
        keyword = "if"
        while keyword in ("if", "elif", "else"):
            test = [] if keyword == "else" else self.closed_by("then")
            node.branches.append(Branch(test, self.block("elif", "else", "fi")))
            keyword = self.accept("elif", "else", "fi")
        return node

    def case(self) -> Node:
        node = Node("if")
        subject = self.through("in")
        self.skip_lines()
        while self.rest and not self.accept("esac"):
            test = [Pipeline([Node("simple", subject + self.through(")"))])]
            node.branches.append(Branch(test, self.block(";;", ";&", ";;&", "esac")))
            self.accept(";;", ";&", ";;&")
            self.skip_lines()
        return node
