#include "probe/settings.h"

#include "os/cleanup.h"
#include "text/json.h"
#include <fcntl.h>
#include <headroom/identity.h>
#include <ini.h>
#include <string.h>
#include <yaml.h>

#define MAX_DEPTH 8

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

bool settings_name_is_secret(const char *name) {
    char option[sizeof(struct dotted_name) + 16];
    snprintf(option, sizeof option, "x --%.255s=1", name);
    for (char *at = option + strlen("x --"); at[2]; at++)
        *at = strchr(" .=#'\"", *at) ? '-' : *at;
    AUTO_FREE char *masked = hr_mask_line(option);
    return !masked || strstr(masked, "***");
}

static void add_number(struct settings_reader *reader, const char *name, double number) {
    struct settings_numbers *numbers = reader->numbers;
    if (numbers->count == SETTINGS_MAX_KEPT || settings_name_is_secret(name))
        return;
    snprintf(numbers->all[numbers->count].name, HR_PARAMETER_NAME_SIZE, "setting %.55s", name);
    numbers->all[numbers->count++].number = number;
}

static void add_text(struct settings_reader *reader, const char *name, const char *text) {
    double number;
    if (text && hr_parameter_number(text, &number))
        add_number(reader, name, number);
}

/* Lists are counted, since a long one is data, but only maps give names. */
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

static bool read_yaml(struct settings_reader *reader, const char *text) {
    CLEANUP(yaml_parser_delete) yaml_parser_t parser = {0};
    yaml_document_t document;
    if (!yaml_parser_initialize(&parser))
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

bool settings_read(struct settings_numbers *numbers, const char *path, const struct stat *status) {
    const char *extension = strrchr(path, '.');
    size_t format = 0, count_before = numbers->count;
    while (extension && format < COUNT_OF(formats) && strcasecmp(extension, formats[format].extension) != 0)
        format++;
    if (!extension || format == COUNT_OF(formats) || !S_ISREG(status->st_mode) ||
        status->st_size > SETTINGS_MAX_BYTES)
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    AUTO_FREE char *text = calloc(1, (size_t)status->st_size + 1);
    if (fd < 0 || !text || pread(fd, text, (size_t)status->st_size, 0) <= 0)
        return false;
    struct settings_reader reader = {numbers};
    numbers->file_count++;
    size_t byte_order_mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    bool is_settings =
        formats[format].read(&reader, text + byte_order_mark) && reader.value_count <= SETTINGS_MAX_VALUES;
    numbers->count = is_settings ? numbers->count : count_before;
    return is_settings;
}
