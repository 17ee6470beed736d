//! Tells from its words whether a piece of work deletes or overwrites in bulk, or for good.

use skillopt_store::text::fold;

use crate::pattern;

/// Whether `text` asks for that. A clause that forbids it does not.
pub fn is_bulk(text: &str) -> bool {
    let bulk = pattern!(
        r"(?x)\b(?:delet|overwrit|purg|wip|eras|truncat|destroy)(?:e|es|s|ing)?\b(?:\ \w+){0,2}?
            \ (?:all|every\w*|entire|whole|in\ bulk)\b
        |\b(?:delet|remov|clear|drop|dropp|replac|reset|empty|overwrit|purg|wip|truncat)(?:e|es|s|ing)?
            \ (?:(?:all|every|the\ entire|the\ whole)\ (?:\S+\ ){0,3}?
                 (?:file|row|record|user|account|order|table|folder|director|entr|data|log)
              |(?:the\ )?(?:\w+\ )?(?:table|database)s?\b
                 (?:\ *$|[^\ ]|\ (?:[^\ a-z]|(?:and|then|before|after|on|in|at|if|when|with|first)\b)))
        |\b(?:drop|truncate)\ (?:table|database)\b
        |\b(?:delet|remov|overwrit|purg|wip|eras)(?:e|es|ing)
            \ (?:the\ )?(?:\w+\ ){0,2}(?:files\ (?:in|under|from)\ \S*/|\S*(?:/\*|\*\.\w))
        |\b(?:delet|purg|wip|eras)(?:e|es|ing)\ (?:the\ )?(?:expired|old|stale|unpaid|inactive)\ \w+s\b
        |(?:删除|清除)(?:过期|历史|旧)|\ball\ (?:\w+\ ){1,3}(?:are|be)\ (?:deleted|overwritten|wiped|purged|erased)
        |\b(?:permanently|irreversibly|irrevocably|hard)[\ -](?:delet|remov|eras|purg|destroy|drop|wip)
        |\b(?:delet|remov|eras|purg|destroy|drop|wip)\w*\b.*\b(?:permanently|irreversibly|for\ good|forever|(?:cannot|can't)\ be\ (?:undone|recovered|restored))
        |\bforce[\ -]push|\bpush\ (?:--force|-f)\b|(?:永久|彻底|物理|不可恢复地?)(?:删除|清除|销毁)
        |\b(?:bulk|mass|batch)[\ -](?:delet|remov|overwrit|purg)|\brm\ -\w*r
        |(?:批量|全量|全部|递归)(?:删除|覆盖|清除|移除|覆写)|(?:删除|清除|覆写)\w{0,6}(?:所有|全部|整个|整张)
        |覆盖(?:所有|全部|整个)\w{0,6}(?:文件|数据|记录|配置)|清空\w{0,8}(?:表|库|数据|目录|文件|记录)|删库"
    );
    let forbids = pattern!(
        r"\b(?:not|never|no|without|cannot)\b|n't|禁止|严禁|不得|不能|不要|不可|不允许|避免|防止"
    );
    fold(text).split([',', ';', '。']).any(|clause| {
        bulk.find(clause).is_some_and(|found| !forbids.is_match(&clause[..found.start()]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bulk_work_is_told_from_the_rest() {
        for text in [
            "批量删除过期订单",
            "上线前清空库存表",
            "用新价格覆盖所有商品记录",
            "Delete all orders that were not paid",
            "Remove every old log file",
            "DROP TABLE users",
            "Delete expired orders",
            "删除过期订单",
            "Clear the orders table",
            "Empty the orders table before the import",
            "Delete the files in data/",
            "Delete data/*.csv",
            "Overwrite the config files in conf/",
            "Run `rm -rf data/`",
            "Delete a user's records for good",
            "永久删除该用户的记录",
        ] {
            assert!(is_bulk(text), "{text}");
        }
        for text in [
            "禁止批量删除订单",
            "测试覆盖所有分支",
            "Never delete all rows",
            "Replace the table header with an icon",
            "Clear the lookup table cache on logout",
            "DELETE /items/1 deletes the item",
            "Remove all whitespace from the name",
        ] {
            assert!(!is_bulk(text), "{text}");
        }
    }
}
