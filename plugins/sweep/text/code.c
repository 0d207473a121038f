/* Invented source, logs, JSON and prose, as a coding agent reads and writes them.
 *
 * A piece is a genre's opening, several of its lines, and its ending. In those, "$n" is any noun,
 * "$v" a verb, "$j" an adjective, "$d" a small number, "$l" a larger one, "$t" two digits of a
 * time, and "$h" a hash. "$a", "$b" and "$c" are nouns that stay the same through a piece, as names
 * in real code do. A capital letter gives a capitalised word. */
#include <ctype.h>

#include "fakrun/random.h"
#include "plugins/sweep/text/pool.h"

enum {
    CODE_BYTES = 2 << 20,
    FEWEST_LINES = 3,
    MOST_LINES = 12,
};

static const char nouns[] =
    "account action address agent alert array asset author batch block board body book branch "
    "bridge bucket buffer build bundle button cache call card cell chain channel chart child "
    "chunk client clock cluster color column comment config context count country cursor cycle "
    "data date day depth device digest disk document domain draft driver edge editor element "
    "engine entry error event factor feature field file filter flag folder font form format frame "
    "graph grid group handle header height history host image index input issue item job key "
    "label layer layout leaf length level limit line link list lock log loop map margin market "
    "matrix member memory menu message method metric mode model module month name network node "
    "note number object offset option order output owner package packet page panel parent part "
    "path pattern payment peer period phase pipe pixel plan player point policy pool port post "
    "price process product profile project query queue range rate reader reason record region "
    "release report request resource result review role root route row rule sample scale schema "
    "scope score screen section segment sensor series server service session shape sheet signal "
    "size slot socket source span stack stage state status step stock store stream style summary "
    "table tag target task team template test text theme thread ticket timer title topic total "
    "track tree unit user value vector version view volume weight width window worker year zone";
static const char verbs[] =
    "add apply attach bind build check clear close collect compare compute convert copy count "
    "create decode delete emit encode ensure expand export fetch fill find flush format get handle "
    "import insert join keep load lock make mark match merge move open parse patch pick print "
    "publish push read reduce refresh register remove render replace reset resolve restore run "
    "save scan select send set skip sort split start stop store sync track trim update use verify "
    "visit wait walk watch wrap write";
static const char adjectives[] =
    "active bad base best big blank busy clean closed cold current custom default dirty early "
    "empty extra fast final first fixed free fresh full global hidden high inner invalid large "
    "last late local long low main missing new next old open outer partial pending plain primary "
    "private public raw ready recent remote safe shared short simple slow small stable unique "
    "valid";

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): a long line is written in pieces */
static const struct genre {
    size_t share; /* of the pieces */
    const char *opening, *ending, *const *lines;
} genres[] = {
    {9, "def $v_$a($b, $c, $n=None):\n    \"\"\"$V the $j $a of each $b.\"\"\"\n",
     "    return $a\n",
     FAK_LIST("    $a = $b.$v_$n($c, $n=$d)\n",
              "    if not $b or $c.$n is None:\n"
              "        raise ValueError(f\"$j $n: {$b}\")\n",
              "    for $n in $b.$n:\n        $a[$c] += $v($n)\n",
              "    $c = [$n.$n for $n in $a if $b.is_$j]\n", "    # $V the $n before the $j $n.\n",
              "    with $v_$n($c) as $n:\n        $b.$v($a)\n",
              "    try:\n        $a = self._$v($b)\n    except $NError as error:\n"
              "        logger.warning(\"could not $v the $n: %s\", error)\n")},
    {3, "class $A$N(nn.Module):\n    def forward(self, $a, $b):\n", "        return $a\n",
     FAK_LIST("        $a = self.$n_$n($a) + $b\n",
              "        $c = torch.zeros($d, $l, device=$a.device)\n",
              "        $b = $a.view(-1, self.$n_size).mean(dim=$d)\n",
              "        loss = criterion($a, $b) * 0.$d\n",
              "        assert $a.shape == ($d, $l)\n")},
    {5,
     "// $V$A returns the $j $n of a $b.\nfunc ($b *$B) $V$A(ctx context.Context, $c string) (*$A, "
     "error) {\n",
     "\treturn $a, nil\n}\n",
     FAK_LIST("\t$a, err := $b.$n.$V(ctx, $c)\n",
              "\tif err != nil {\n\t\treturn nil, fmt.Errorf(\"$v $n: %w\", err)\n\t}\n",
              "\tfor _, $n := range $b.$N {\n\t\t$a.$N = append($a.$N, $c)\n\t}\n",
              "\tdefer $b.$n.$V()\n", "\t$n := make(map[string]$N, $d)\n")},
    {5, "impl $A {\n    pub fn $v_$b(&mut self, $c: &$C) -> Result<$B, Error> {\n",
     "        Ok($b)\n    }\n}\n",
     FAK_LIST("        let $b = self.$n.$v($c)?;\n",
              "        let mut $n = Vec::with_capacity($l);\n",
              "        if $c.$n > self.$j_$n {\n            return Err(Error::$J$N);\n        }\n",
              "        match $b.$n() {\n            Some($n) => self.$v($c),\n            None => "
              "$d,\n        };\n",
              "        self.$n.iter().filter(|$a| $a.is_$j()).count();\n")},
    {6, "export async function $v$A($b: $B, $c?: $C): Promise<$A[]> {\n", "  return $a;\n}\n",
     FAK_LIST("  const $a = await $b.$v$N({ $n: $c, $n: $d });\n",
              "  if (!$a.$n) {\n    throw new Error(`$J $n: ${$b.$n}`);\n  }\n",
              "  const [$n, set$N] = useState<$N | null>(null);\n",
              "  $a.forEach(($n) => $c.$v($b.$n));\n", "  // $V the $n when the $n is $j.\n")},
    {4, "static int $a_$v(struct $a *$a, const char *$b, size_t $c)\n{\n", "    return 0;\n}\n",
     FAK_LIST("    struct $n *$n = $a->$n;\n", "    if ($c > $a->$j_$n)\n        return -1;\n",
              "    for (size_t i = 0; i < $c; i++)\n        $a->$n[i] = $v_$n($b, i);\n",
              "    /* The $n is $j until the $n has been set. */\n", "    $a->$n += $l;\n")},
    {9, "$ cd $a/$b && make $v\n", "",
     FAK_LIST("$ git log --oneline -$d\n$h $V the $j $n\n",
              "$ grep -rn \"$v_$n\" src/$a\nsrc/$a/$n.py:$l:    $v_$n($b)\n",
              "-rw-r--r-- 1 $c $c $l Mar $t $t:$t $n_$n.txt\n",
              "tests/test_$b.py::test_$v_$j_$n PASSED\n", "$d passed, $d skipped in $d.$t s\n",
              "Compiling $a-$n v$d.$d\n", "warning: unused $n in $b/$n.c\n")},
    {10, "", "",
     FAK_LIST("2025-03-14 09:$t:$t INFO $a.$b: $v $n done in $l ms\n",
              "2025-03-14 09:$t:$t WARN $a.$n: the $n is $j, will $v again ($d of $d)\n",
              "[$a-$d] $V $j $n for $b $l\n", "level=debug $n=$b $n=$d msg=\"$v $j $n\"\n",
              "GET /api/$a/$l/$n 200 $l bytes\n", "ERROR $c: failed to $v $n: $n not found\n")},
    {10, "{\n  \"$a\": {\n    \"id\": $l,\n", "    \"$j\": true\n  }\n}\n",
     FAK_LIST("    \"$n\": \"$j $n\",\n", "    \"$n_$n\": $l,\n",
              "    \"$n\": [\"$n\", \"$n\", \"$n\"],\n",
              "    \"$b\": { \"$n\": $d, \"$n\": null },\n",
              "    \"$n_path\": \"/$a/$n/$n.json\",\n")},
    {7, "Traceback (most recent call last):\n", "$CError: the $j $n has no $n\n",
     FAK_LIST("  File \"/app/$a/$n.py\", line $l, in $v_$n\n    $b = $c.$v($n)\n",
              "  File \"/app/$a/$b/$n.py\", line $l, in $v\n    return self.$n.$v_$n()\n")},
    {5, "diff --git a/$a/$b.py b/$a/$b.py\n@@ -$l,$d +$l,$d @@ def $v_$n(self):\n", "",
     FAK_LIST("-    $c = $v($n)\n+    $c = $v_$j($n, $n)\n", "     if self.$n:\n",
              "+    # The $n may be $j.\n", "+    assert $c.$n == $d\n", "     return $c\n")},
    {3, "SELECT $a.$n, count(*) AS $n_count\nFROM $a\n", "ORDER BY $n_count DESC LIMIT $d;\n",
     FAK_LIST("JOIN $b ON $b.$a_id = $a.id\n", "LEFT JOIN $n ON $c.$n = $a.$n AND $a.$n > $l\n",
              "  AND $b.$n IN ('$j', '$j')\n")},
    {3, "$a:\n  name: $b-$n\n", "",
     FAK_LIST("  $n: $j\n", "  $n_$n: $l\n", "  $n:\n    - $v $n\n    - $v $j $n\n",
              "  # $V this for a $j $n.\n")},
    {14, "", "\n",
     FAK_LIST("I will $v the $a first, and then $v each $j $b. ",
              "The $a is $j because the $b never gets its $n. ",
              "Could you $v the $j $n without changing the $c? ",
              "It looks as if `$v_$b` does not $v the $n. ",
              "That fixed the $n, but the $j $a still fails when we $v it. ",
              "Let me $v the $c and see what the $n says. ",
              "There are two ways to $v a $n: by $n, or by $n. ",
              "We should not $v the $b until the $n is $j. ")},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

struct words {
    struct fak_piece *items;
    size_t count;
};

struct writer {
    struct fak_text text;
    struct fak_random random;
    struct words nouns, verbs, adjectives;
    struct fak_piece names[3];
};

static struct words words_of(const char *list)
{
    struct words words = {0};
    for (size_t size; *list; list += size + (list[size] == ' '))
        *FAK_PUSH(words.items, words.count) = (struct fak_piece){list, size = strcspn(list, " ")};
    return words;
}

static size_t below(struct writer *writer, size_t bound)
{
    return fak_random_below(&writer->random, bound);
}

static struct fak_piece any_of(struct writer *writer, struct words words)
{
    return words.items[below(writer, words.count)];
}

/* False if the letter stands for nothing. */
static bool put_slot(struct writer *writer, char letter)
{
    char kind = (char)tolower((unsigned char)letter), hash[8];
    struct fak_piece word = {0};
    if (kind >= 'a' && kind <= 'c')
        word = writer->names[kind - 'a'];
    else if (kind == 'n' || kind == 'v' || kind == 'j')
        word = any_of(writer, kind == 'n'   ? writer->nouns
                              : kind == 'v' ? writer->verbs
                                            : writer->adjectives);
    else if (kind == 'd' || kind == 'l' || kind == 't')
        fak_text_printf(&writer->text, "%0*zu", kind == 't' ? 2 : 1,
                        below(writer, kind == 'd'   ? 12
                                      : kind == 't' ? 60
                                                    : 2000));
    else if (kind == 'h')
        fak_text_put(&writer->text, (fak_random_hex(&writer->random, hash, sizeof hash - 1), hash));
    else
        return false;
    if (!word.size)
        return true;
    fak_text_printf(&writer->text, "%c%.*s", letter == kind ? *word.bytes : toupper(*word.bytes),
                    (int)word.size - 1, word.bytes + 1);
    return true;
}

static void put_filled(struct writer *writer, const char *at)
{
    for (; *at; at++) {
        if (*at == '$' && put_slot(writer, at[1]))
            at++;
        else
            fak_text_add(&writer->text, at, 1);
    }
}

static const struct genre *any_genre(struct writer *writer)
{
    size_t total = 0;
    for (size_t i = 0; i < FAK_COUNT(genres); i++)
        total += genres[i].share;
    const struct genre *genre = genres;
    for (size_t draw = below(writer, total); draw >= genre->share; genre++)
        draw -= genre->share;
    return genre;
}

static void put_piece(struct writer *writer)
{
    const struct genre *genre = any_genre(writer);
    size_t choices = 0;
    while (genre->lines[choices])
        choices++;
    for (size_t i = 0; i < FAK_COUNT(writer->names); i++)
        writer->names[i] = any_of(writer, writer->nouns);
    put_filled(writer, genre->opening);
    for (size_t lines = FEWEST_LINES + below(writer, MOST_LINES - FEWEST_LINES + 1); lines--;)
        put_filled(writer, genre->lines[below(writer, choices)]);
    put_filled(writer, genre->ending);
    fak_text_put(&writer->text, "\n");
}

struct fak_text code_text(void)
{
    struct writer writer = {{0}, {1}, words_of(nouns), words_of(verbs), words_of(adjectives)};
    while (writer.text.size < CODE_BYTES)
        put_piece(&writer);
    free(writer.nouns.items);
    free(writer.verbs.items);
    free(writer.adjectives.items);
    return writer.text;
}
