/* The numbers in a small JSON, YAML or INI file that a command names. */
#include "job/probe/inputs.h"

#include "os/cleanup.h"
#include "text/json.h"
#include "text/names.h"
#include <fcntl.h>
#include <ini.h>
#include <math.h>
#include <string.h>
#include <yaml.h>

#define MAX_DEPTH 8
#define MAX_YAML_OPEN 64
#define MAX_YAML_TOKENS (8 * SETTINGS_MAX_VALUES)

struct settings_reader {
    struct settings_numbers *numbers;
    size_t value_count;
};

struct dotted_name {
    char text[256];
};

static struct dotted_name name_below(const char *parent, const char *key) {
    struct dotted_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", parent, *parent ? "." : "", key);
    return name;
}

static void keep(struct settings_numbers *numbers, const char *prefix, const char *name, double number) {
    if (numbers->count == SETTINGS_MAX_KEPT || name_in_file_is_secret(name))
        return;
    snprintf(numbers->all[numbers->count].name, HR_PARAMETER_NAME_SIZE, "%s%.55s", prefix, name);
    numbers->all[numbers->count++].number = number;
}

static void add_number(struct settings_reader *reader, const char *name, double number) {
    if (strlen(name) < sizeof(struct dotted_name) - 1) /* a cut name cannot be checked for secrets */
        keep(reader->numbers, HR_SETTING_PARAMETER, name, number);
}

/* A large number is rounded to three digits. That is enough for a forecast, and too little to give away a
 * secret code. */
void settings_add_from_script(const struct hr_attribute *parameter, void *numbers) {
    if (parameter->text)
        return;
    bool is_plain = fabs(parameter->number) < 1e4 || fmod(parameter->number, 1024) == 0;
    double step = is_plain ? 0 : pow(10, floor(log10(fabs(parameter->number))) - 2);
    keep(numbers, HR_SCRIPT_PARAMETER, parameter->key,
         step > 0 ? round(parameter->number / step) * step : parameter->number);
}

static void add_text(struct settings_reader *reader, const char *name, const char *text) {
    double number;
    if (text && hr_parameter_number(text, &number))
        add_number(reader, name, number);
}

/* Only maps give names. The items of lists are counted all the same, since a file with a long list is data.
 */
static void walk_json(struct settings_reader *reader, json_t *value, const char *name, int depth) {
    if (++reader->value_count > SETTINGS_MAX_VALUES || depth > MAX_DEPTH)
        return;
    if (name && json_is_number(value))
        add_number(reader, name, json_number_value(value));
    else if (name)
        add_text(reader, name, json_string_value(value));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        walk_json(reader, json_object_iter_value(at),
                  name ? name_below(name, json_object_iter_key(at)).text : NULL, depth + 1);
    for (size_t i = 0; i < json_array_size(value); i++)
        walk_json(reader, json_array_get(value, i), NULL, depth + 1);
}

static bool read_json(struct settings_reader *reader, const char *text) {
    AUTO_JSON json_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    walk_json(reader, root, "", 0);
    return json_is_object(root);
}

static void walk_yaml(struct settings_reader *reader, yaml_document_t *document, int index, const char *name,
                      int depth) {
    const yaml_node_t *node = yaml_document_get_node(document, index);
    if (++reader->value_count > SETTINGS_MAX_VALUES || depth > MAX_DEPTH)
        return;
    if (node->type == YAML_SCALAR_NODE && name)
        add_text(reader, name, (const char *)node->data.scalar.value);
    if (node->type == YAML_SEQUENCE_NODE)
        for (const int *at = node->data.sequence.items.start; at < node->data.sequence.items.top; at++)
            walk_yaml(reader, document, *at, NULL, depth + 1);
    if (node->type != YAML_MAPPING_NODE)
        return;
    for (const yaml_node_pair_t *at = node->data.mapping.pairs.start; at < node->data.mapping.pairs.top;
         at++) {
        const yaml_node_t *key = yaml_document_get_node(document, at->key);
        bool is_named = name && key->type == YAML_SCALAR_NODE;
        walk_yaml(reader, document, at->value,
                  is_named ? name_below(name, (const char *)key->data.scalar.value).text : NULL, depth + 1);
    }
}

/* libyaml's time grows as the square of the open brackets, the directives and the anchors, so a first pass
 * gives up on a file with too many. */
static bool is_small_yaml(const char *text) {
    CLEANUP(yaml_parser_delete) yaml_parser_t parser = {0};
    yaml_token_t token;
    if (!yaml_parser_initialize(&parser))
        return false;
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    for (int count = 0, open = 0; count < MAX_YAML_TOKENS && open < MAX_YAML_OPEN; count++) {
        if (!yaml_parser_scan(&parser, &token))
            return false;
        yaml_token_type_t type = token.type;
        yaml_token_delete(&token);
        if (type == YAML_STREAM_END_TOKEN)
            return true;
        open += type == YAML_FLOW_SEQUENCE_START_TOKEN || type == YAML_FLOW_MAPPING_START_TOKEN ||
                type == YAML_TAG_DIRECTIVE_TOKEN;
        open -= open > 0 && (type == YAML_FLOW_SEQUENCE_END_TOKEN || type == YAML_FLOW_MAPPING_END_TOKEN);
    }
    return false;
}

static bool read_yaml(struct settings_reader *reader, const char *text) {
    CLEANUP(yaml_parser_delete) yaml_parser_t parser = {0};
    yaml_document_t document;
    if (!is_small_yaml(text) || !yaml_parser_initialize(&parser))
        return false;
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    if (!yaml_parser_load(&parser, &document))
        return false;
    const yaml_node_t *root = yaml_document_get_root_node(&document);
    bool is_map = root && root->type == YAML_MAPPING_NODE;
    if (is_map)
        walk_yaml(reader, &document, 1, "", 0);
    yaml_document_delete(&document);
    return is_map;
}

static int take_ini_value(void *context, const char *section, const char *key, const char *value) {
    struct settings_reader *reader = context;
    reader->value_count++;
    add_text(reader, name_below(section, key).text, value);
    return 1;
}

/* Dialects of INI differ, so lines that the library refuses are passed over. */
static bool read_ini(struct settings_reader *reader, const char *text) {
    ini_parse_string(text, take_ini_value, reader);
    return reader->value_count > 0;
}

static const struct {
    const char *extension;
    bool (*read)(struct settings_reader *, const char *text);
} formats[] = {{".json", read_json}, {".yaml", read_yaml}, {".yml", read_yaml},
               {".ini", read_ini},   {".cfg", read_ini},   {".conf", read_ini}};

/* Merely to open a FIFO or a device could disturb the job. */
char *settings_read_text(const char *path) {
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > SETTINGS_MAX_BYTES)
        return NULL;
    size_t size = (size_t)status.st_size;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char *text = calloc(1, size + 1);
    if (text && pread(fd, text, size, 0) > 0 && strlen(text) == size)
        return text;
    free(text);
    return NULL;
}

bool settings_read(struct settings_numbers *numbers, const char *path) {
    const char *extension = strrchr(path, '.');
    size_t format = 0, count_before = numbers->count;
    while (extension && format < COUNT_OF(formats) && strcasecmp(extension, formats[format].extension) != 0)
        format++;
    AUTO_FREE char *text = extension && format < COUNT_OF(formats) ? settings_read_text(path) : NULL;
    if (!text)
        return false;
    struct settings_reader reader = {numbers};
    numbers->file_count++;
    size_t byte_order_mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    bool is_settings =
        formats[format].read(&reader, text + byte_order_mark) && reader.value_count <= SETTINGS_MAX_VALUES;
    numbers->count = is_settings ? numbers->count : count_before;
    return is_settings;
}
