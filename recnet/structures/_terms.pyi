from recnet.structures._nesting import Forest, Tokens

class Scanner:
    forest: Forest
    symbols: Tokens
    labels: Tokens
    lone_label: int
    def scan(self, text: bytes, comments: bool) -> None: ...
