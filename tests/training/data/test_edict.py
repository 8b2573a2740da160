from tsuyaku_training.data.edict import dictionary_pairs, read_entries

DICTIONARY = """\
本 [もと] /(n) (1) origin/source/(n) (2) book/(P)/
本 [ほん] /(n) (1) volume/book/(pref) (2) this/(P)/
林檎 [りんご] /(n) (uk) apple (Malus (domestica))/(P)/
今晩は [こんばんは] /(int) (uk) good evening/(P)/
稀覯本 [きこうぼん] /(n) rare book/
は /(prt) topic marker/(P)/
a line that is no entry"""


def test_common_words_and_phrases_get_the_gloss_that_the_corpus_uses():
    corpus = [("本を読む。", "I read a book.")]
    pairs = dictionary_pairs(read_entries(DICTIONARY.splitlines()), corpus)
    assert dict(pairs) == {
        "本": "book",
        "林檎": "apple",
        "りんご": "apple",
        **dict.fromkeys(["今晩は", "今晩は。", "こんばんは", "こんばんは。"], "Good evening."),
    }
