// Puts the page together.
#include "export/html_page.h"

#include "base/text.h"
#include "export/gzip.h"

// Made from web/ by web/embed.
extern const char web_markup[], web_script[];

static bool add_part(FILE *out, const char *name, const void *bytes, size_t size, struct error *err)
{
	AUTO(vector) byte_vector packed = {0};

	if (!gzip_compress(bytes, size, &packed, err))
		return false;

	AUTO_FREE char *encoded = base64_text(packed.items, packed.count);
	fprintf(out, "<script type=\"application/gzip\" id=\"part-%s\">%s</script>\n", name, encoded);
	return true;
}

void page_begin(FILE *out)
{
	fputs(web_markup, out);
}

bool page_add_table(FILE *out, const char *name, struct table_builder *table, struct error *err)
{
	AUTO(vector) byte_vector bytes = {0};

	table_encode(table, &bytes);
	return add_part(out, name, bytes.items, bytes.count, err);
}

bool page_end(FILE *out, void (*describe)(struct json *json, const void *context), const void *context,
	      struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	struct json json = {.out = open_memstream(&text, &size)};

	if (!json.out)
		return fail_errno(err, "making the page");
	json_object(&json, NULL);
	describe(&json, context);
	json_end_object(&json);
	if (fclose(json.out) != 0)
		return fail_errno(err, "making the page");
	if (!add_part(out, "meta", text, size, err))
		return false;
	// web/page.html takes a file without the last element to be cut short.
	fprintf(out, "<script type=\"module\">\n%s</script>\n<div id=\"end\"></div>\n</body>\n</html>\n",
		web_script);
	return true;
}
