package postgresql

import (
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// encodingOfLocale gives the encoding that a locale's name asks for. It is empty if the name does not tell.
func encodingOfLocale(locale string) string {
	locale, _, _ = strings.Cut(locale, "@")
	_, codeset, _ := strings.Cut(locale, ".")
	return map[string]string{
		"utf8": "UTF8", "iso88591": "LATIN1", "iso88592": "LATIN2", "iso88593": "LATIN3", "iso88594": "LATIN4",
		"iso88599": "LATIN5", "iso885910": "LATIN6", "iso885913": "LATIN7", "iso885914": "LATIN8", "iso885915": "LATIN9",
		"iso88595": "ISO_8859_5", "iso88596": "ISO_8859_6", "iso88597": "ISO_8859_7", "iso88598": "ISO_8859_8",
		"koi8r": "KOI8R", "koi8u": "KOI8U", "cp1251": "WIN1251", "eucjp": "EUC_JP", "euckr": "EUC_KR", "euctw": "EUC_TW",
	}[fold(codeset)]
}

// checkLocales fails if a new database would have a locale that is for another encoding than its own.
func (s *databaseSpec) checkLocales(after *database) error {
	// A superuser may pair SQL_ASCII with any locale.
	if fold(after.Encoding) == "sqlascii" {
		return nil
	}
	field := "encoding"
	if s.Encoding == "" {
		field = "name"
	}
	for _, locale := range []string{after.Ctype, after.Collate} {
		needed := encodingOfLocale(locale)
		if needed != "" && fold(needed) != fold(after.Encoding) {
			return modules.Fail(field, "the database would have the encoding %s and the locale %s, which is for %s; "+
				"declare an `encoding` and a `locale` that agree, or `locale: C`, which suits any", after.Encoding, locale, needed)
		}
	}
	return nil
}
